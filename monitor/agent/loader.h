// Maps a program and builds its first stack, as the kernel's execve would.
#pragma once

#include "monitor/protocol/agent_messages.h"

namespace mvee::agent {

// Leaves the current thread's registers at the program's entry.
void load_program(const StartMessage& start);

// AT_RANDOM differs between variants until the C library has taken its canaries from it. A program that seeds a
// generator from it later finds the same bytes in all. To be called before each system call.
void unify_random_bytes(uint64_t number);

}  // namespace mvee::agent
