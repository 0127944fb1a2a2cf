// Instructions whose result would differ between variants. They trap, and take their result from the log.
#pragma once

#include "monitor/protocol/agent_messages.h"
#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent::sites {

// The code must be writable.
void trap(uint64_t address, const Site& site);
void forget(uint64_t start, uint64_t end);

// For code that the supervisor has never seen. It makes each context switch of the variant dearer.
void trap_counter_everywhere();

// These return false if the trap is the program's own.
bool emulate_breakpoint(Registers& registers);
bool emulate_counter(Registers& registers);

}  // namespace mvee::agent::sites
