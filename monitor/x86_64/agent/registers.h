// A program's registers while its thread is in the agent.
#pragma once

#include "monitor/syscalls/table.h"
#include "monitor/x86_64/processor.h"

namespace mvee::agent {

// In the order of the kernel's sigcontext, and of the pushes in entry.S.
struct Registers {
    static constexpr uint64_t kCarryFlag = 1 << 0;
    static constexpr uint64_t kStepFlag = 1 << 8;
    static constexpr uint64_t kDirectionFlag = 1 << 10;
    static constexpr uint64_t kArithmeticFlags = 0x8d5;

    uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx;
    uint64_t stack_pointer, instruction_pointer, flags;

    bool operator==(const Registers&) const = default;

    uint64_t call_number() const { return static_cast<uint32_t>(rax); }
    syscalls::Arguments call_arguments() const { return {rdi, rsi, rdx, r10, r8, r9}; }
    void set_result(long result) {
        rax = result;
        rcx = instruction_pointer;
        r11 = flags;
    }
    void repeat_call() { instruction_pointer -= kSyscallLength; }
    void set_stepping(bool on) { flags = on ? flags | kStepFlag : flags & ~kStepFlag; }

    std::array<uint64_t, 17> in_dwarf_order() const {
        return {rax, rdx, rcx, rbx, rsi, rdi, rbp, stack_pointer,      r8,
                r9,  r10, r11, r12, r13, r14, r15, instruction_pointer};
    }

    // By the number that instructions encode.
    uint64_t& numbered(unsigned number) {
        const std::array<uint64_t*, 16> all{&rax, &rcx, &rdx, &rbx, &stack_pointer, &rbp, &rsi, &rdi,
                                            &r8,  &r9,  &r10, &r11, &r12,           &r13, &r14, &r15};
        return *all[number % all.size()];
    }
};

// The agent itself never touches these registers, so they are saved only for a signal or another thread.
struct alignas(64) VectorState {
    static constexpr uint32_t kComponents = 0xe7;  // x87, SSE, AVX and AVX-512.

    std::array<uint8_t, 24> x87_control;
    uint32_t sse_control;
    std::array<uint8_t, 484> legacy;
    uint64_t components_in_use;
    std::array<uint64_t, 7> reserved;
    std::array<uint8_t, 2112> extended;

    void save() { asm volatile("xsave64 %0" : "+m"(*this) : "a"(kComponents), "d"(0)); }
    void restore() const { asm volatile("xrstor64 %0" : : "m"(*this), "a"(kComponents), "d"(0)); }
};

// In entry.S.
extern "C" {
extern Registers* registers_end;  // Of the current thread. Its stack in the agent lies below them.
extern uint64_t entry_instruction_pointer;
extern const char __executable_start[], _etext[];

void call_entry();
void trap_entry();
[[noreturn]] void resume_program(Registers* registers);
void switch_stacks(void** from, void* to);
void return_from_trap();

// Returns how many bytes a fault kept it from copying.
size_t guarded_copy(void* to, const void* from, size_t size);
extern const char guarded_copy_instruction[], guarded_copy_recovery[];
}

// A stack on which switch_stacks() begins `function`.
inline void* prepare_stack(void* top, void (*function)()) {
    constexpr size_t kSavedRegisters = 6;
    auto* slot = static_cast<uint64_t*>(top) - 2;
    *slot = to_word(function);
    return slot - kSavedRegisters;
}

inline bool is_agent_code(uint64_t address) {
    return address >= to_word(__executable_start) && address < to_word(_etext);
}

}  // namespace mvee::agent
