#pragma once

#include "monitor/base/messages.h"
#include "monitor/protocol/agent_messages.h"

namespace mvee::supervisor {

inline constexpr size_t kPatchContext = 112;

// `code` is kPatchContext bytes and a system call instruction. Only one whole instruction is ever replaced, so a jump
// to any other still finds what it expects, and at worst takes the slow path.
Patch plan_patch(Bytes code);

}  // namespace mvee::supervisor
