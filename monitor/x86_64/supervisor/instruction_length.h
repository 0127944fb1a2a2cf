#pragma once

#include "monitor/base/messages.h"

namespace mvee::supervisor {

// The length of the instruction at `offset`, or zero if there is none. Finding boundaries takes thousands of these at
// each start, which Capstone is fifty times too slow for.
size_t instruction_length(Bytes code, size_t offset);

}  // namespace mvee::supervisor
