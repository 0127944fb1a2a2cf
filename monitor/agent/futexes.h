// Futexes. No other thread runs meanwhile, so the agent looks at the word; the executor does the sleeping and waking.
#pragma once

#include "monitor/agent/call.h"
#include "monitor/agent/threads.h"

namespace mvee::agent::futexes {

long perform(const Arguments& arguments);

long set_robust_list(uint64_t head, uint64_t size);
long get_robust_list(const Arguments& arguments);

// What Linux does when a thread ends: marks the robust locks that it holds, and wakes who waits to join it.
void abandon_locks(const ThreadEntry& owner);
void announce_end(const Thread& thread);

}  // namespace mvee::agent::futexes
