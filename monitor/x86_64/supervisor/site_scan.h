#pragma once

#include "monitor/base/messages.h"
#include "monitor/protocol/agent_messages.h"

namespace mvee::supervisor {

// The places in an ELF file that would behave differently in each variant. None for another kind of file.
std::vector<Site> find_sites(Bytes file);

}  // namespace mvee::supervisor
