// The little that the agent must know about an instruction that it is about to step over.
#pragma once

#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent {

enum class InstructionKind { Ordinary, Atomic, RevealsStepping };

InstructionKind classify_instruction(uint64_t address);

// Carries out a good part of a forward `rep movs` or `rep stos`, which would otherwise be stepped byte by byte.
bool emulate_string_instruction(Registers& registers);

}  // namespace mvee::agent
