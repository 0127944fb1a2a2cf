// A system call that a signal handler can keep from being restarted.
#pragma once

#include <ucontext.h>

#include "monitor/protocol/event.h"
#include "monitor/x86_64/processor.h"

extern "C" {
long blocking_syscall(long number, const uint64_t* arguments);
extern const char blocking_syscall_instruction[];
void return_from_signal();
}

namespace mvee::executor {

// For a handler. If the kernel has interrupted the call and means to restart it, the call returns kRestartCall instead.
inline void cancel_restart(ucontext_t& context) {
    greg_t* registers = context.uc_mcontext.gregs;
    // The instruction sets rcx, which tells a call that has begun from one that is about to.
    if (to_word(registers[REG_RIP]) != to_word(blocking_syscall_instruction) || registers[REG_RCX] == 0) return;
    registers[REG_RIP] += kSyscallLength;
    registers[REG_RAX] = kRestartCall;
}

inline bool has_left_blocking_call(const ucontext_t& context) {
    return to_word(context.uc_mcontext.gregs[REG_RIP]) == to_word(blocking_syscall_instruction) + kSyscallLength;
}

}  // namespace mvee::executor
