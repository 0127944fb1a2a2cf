#include "monitor/x86_64/agent/traps.h"

#include <linux/audit.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include <cerrno>

#include "monitor/agent/channel.h"
#include "monitor/agent/dispatch.h"
#include "monitor/agent/pauses.h"
#include "monitor/agent/process.h"
#include "monitor/agent/shared_files.h"
#include "monitor/agent/signals.h"
#include "monitor/x86_64/agent/patches.h"
#include "monitor/x86_64/agent/sites.h"

namespace mvee::agent::traps {
namespace {

constexpr size_t kHandlerStackSize = 64 * kKiB;
constexpr uint64_t kHasRestorer = 0x0400'0000;
constexpr uint64_t kFaultWasWrite = 2;

struct Trap {
    siginfo_t info;
    bool was_write;
    bool was_stepping;
} trap;

bool is_step(const siginfo_t& info) { return info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE; }

// Only notes the trap and returns into the agent, so that all work is done on one path and one stack.
void redirect(int signal, siginfo_t* info, void* context) {
    greg_t* saved = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const uint64_t place = saved[REG_RIP];
    const bool was_stepping = (saved[REG_EFL] & Registers::kStepFlag) != 0;
    if (signal == kKickSignal) {
        if (is_agent_code(place) || patches::is_trampoline(place) || was_stepping) return;
    } else if (info->si_code <= 0) {
        return;  // An outsider sent it, and only to this variant.
    }
    saved[REG_EFL] &= ~Registers::kStepFlag;

    if (!is_agent_code(place)) {
        trap = {*info, (saved[REG_ERR] & kFaultWasWrite) != 0, was_stepping};
        entry_instruction_pointer = place;
        saved[REG_RIP] = to_word(trap_entry);
    } else if (place == to_word(guarded_copy_instruction) && !is_step(*info)) {
        saved[REG_RIP] = to_word(guarded_copy_recovery);
    } else if (!is_step(*info)) {
        raw_syscall(SYS_exit_group, signal);
    }
}

void handle_trapped_call(Registers& registers) {
    if (trap.info.si_arch != AUDIT_ARCH_X86_64) {
        registers.rax = refuse(registers.call_number() | syscalls::kLegacyGate, 0, ENOSYS);
        return;
    }
    ++channel.call_counts().trapped;
    // Unwinders know a signal frame by the code that returns from it.
    if (standard_number(registers.call_number()) != SYS_rt_sigreturn) {
        patches::note_trapped_call(registers.instruction_pointer - kSyscallLength);
    }
    perform_call(registers);
}

void handle_fault(Registers& registers) {
    siginfo_t fault = trap.info;
    if (fault.si_signo == SIGSEGV && fault.si_code == SEGV_ACCERR) {
        const auto outcome = shared_files::begin_access(registers, to_word(fault.si_addr), trap.was_write);
        if (outcome == shared_files::Outcome::Handled) return;
        if (outcome == shared_files::Outcome::BeyondFile) {
            fault.si_signo = SIGBUS;
            fault.si_code = BUS_ADRERR;
        }
    }
    shared_files::abandon_access(registers);
    if (fault.si_code == SI_KERNEL) {
        if (fault.si_signo == SIGTRAP && sites::emulate_breakpoint(registers)) return;
        if (fault.si_signo == SIGSEGV && sites::emulate_counter(registers)) return;
    }
    signals::report_fault(fault);
}

}  // namespace

extern "C" void handle_trap() {
    Registers& registers = threads::current->registers;
    registers.set_stepping(trap.was_stepping);
    if (is_step(trap.info) && shared_files::access_is_under_way()) {
        shared_files::finish_access(registers);
    } else if (is_step(trap.info) && pauses::probe_is_under_way()) {
        if (patches::is_trampoline(registers.instruction_pointer)) {
            pauses::abandon_probe(registers);
        } else {
            pauses::continue_probe(registers);
        }
    } else {
        pauses::abandon_probe(registers);
        if (trap.info.si_signo == kKickSignal) {
            pauses::consider(registers);
        } else if (trap.info.si_signo == SIGSYS) {
            handle_trapped_call(registers);
        } else {
            handle_fault(registers);
        }
    }
    prepare_return();
}

extern "C" void handle_call() {
    Registers& registers = threads::current->registers;
    pauses::abandon_probe(registers);
    perform_call(registers);
    prepare_return();
}

void install_handlers() {
    const stack_t stack{reserve<std::byte>(kHandlerStackSize), 0, kHandlerStackSize};
    must(raw_syscall(SYS_sigaltstack, &stack));
    const SignalAction action{to_word(redirect), SA_SIGINFO | SA_ONSTACK | SA_RESTART | kHasRestorer,
                              to_word(return_from_trap), ~SignalSet{0}};
    SignalSet others = ~SignalSet{0};
    for (const int signal : {SIGSYS, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, kKickSignal}) {
        must(raw_syscall(SYS_rt_sigaction, signal, &action, 0, sizeof(SignalSet)));
        others &= ~signal_bit(signal);
    }
    // A service manager signals every process of a unit, and means the program.
    must(raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &others, 0, sizeof others));
}

void intercept_calls() {
    must(raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, __executable_start,
                     _etext - __executable_start, 0));
}

}  // namespace mvee::agent::traps
