// Maps a program and builds its first stack, as the kernel's execve would.
#pragma once

#include "monitor/protocol/agent_messages.h"

namespace mvee::agent {

// Leaves the current thread's registers at the program's entry.
void load_program(const StartMessage& start);

}  // namespace mvee::agent
