// Stops a thread that makes no calls, so that a signal or another thread can come in. Variants stop at different
// instructions, which can make a sound program diverge. So each first makes sure that waiting for a call is no use.
#pragma once

#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent::pauses {

// The executor wants a pause.
void consider(Registers& registers);

// To learn what a thread is doing, the agent steps it for a while.
bool probe_is_under_way();
void continue_probe(Registers& registers);
void abandon_probe(Registers& registers);

void note_return_from_handler(uint64_t stack_pointer);

}  // namespace mvee::agent::pauses
