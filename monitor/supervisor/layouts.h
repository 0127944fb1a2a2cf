#pragma once

#include <vector>

#include "monitor/protocol/supervisor_messages.h"

namespace mvee::supervisor {

// Draws fresh addresses, canaries and call numbers for each variant of a program.
std::vector<StartMessage> draw_layouts(const StartOrder& order, const ConfigureOrder& configuration);

}  // namespace mvee::supervisor
