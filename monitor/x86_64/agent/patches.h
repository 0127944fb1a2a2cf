// Gives a much-used system call instruction a way into the agent that needs no trap.
#pragma once

#include <cstdint>

namespace mvee::agent::patches {

void note_trapped_call(uint64_t instruction);
bool is_trampoline(uint64_t address);

}  // namespace mvee::agent::patches
