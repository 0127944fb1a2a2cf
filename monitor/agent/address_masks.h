// The policy can have addresses that a program writes as text to one file replaced with x's.
#pragma once

#include "monitor/agent/call.h"

namespace mvee::agent {

// A copy of the data in the scratch buffer, if there was an address to replace. Otherwise nothing.
std::span<std::byte> mask_addresses(uint64_t fd, std::span<const iovec> parts);

}  // namespace mvee::agent
