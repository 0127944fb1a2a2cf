// Keeps the program away from the monitor, and from what would have the kernel follow a pointer into the executor.
#pragma once

#include "monitor/executor/call.h"

namespace mvee::executor {

// Adapts the call's arguments, or returns the error that it must fail with.
long keep_from_monitor(Call& call);

// Reports that mvee does not support something, once the variants agree on it. Returns the negated error.
long refuse(uint64_t number, uint32_t command, int error, std::string_view detail = {});
// The same for what the policy forbids.
long deny(uint64_t number, int error, std::string_view detail = {});

}  // namespace mvee::executor
