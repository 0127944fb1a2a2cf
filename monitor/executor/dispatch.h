// What happens to each request. Most are simply made as the table describes them.
#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

bool may_block(const syscalls::RequestView& request);

// Waits for agreement if the call needs it, and makes it.
long perform(Twin& twin, Call& call);

// For a call that the variants have made by themselves.
void take_note(const syscalls::RequestView& request);

// The mask that a call such as ppoll has in force.
std::optional<SignalSet> mask_of(const Call& call);

}  // namespace mvee::executor
