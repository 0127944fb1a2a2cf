#include "monitor/agent/signals.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "monitor/agent/channel.h"
#include "monitor/agent/pauses.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/x86_64/agent/signal_frame.h"

namespace mvee::agent::signals {
namespace {

using namespace syscalls;

constexpr uint64_t kIgnored = 1;
constexpr int kAutoDisarm = 1 << 31;
constexpr size_t kMinStackSize = 2048;

// The values of the latest timers, which the kernel knows only in a comparable form. It numbers timers in sequence.
struct TimerValue {
    int id;
    sigval value;
};
std::array<TimerValue, 1024> timer_values;

void localise(siginfo_t& info) {
    if (info.si_code >= 0 || info.si_code == SI_TKILL) return;
    info.si_ptr = reinterpret_cast<void*>(process.window.from_neutral(to_word(info.si_ptr)));
    if (info.si_code != SI_TIMER) return;
    const TimerValue& timer = timer_values[static_cast<unsigned>(info.si_timerid) % timer_values.size()];
    if (timer.id == info.si_timerid) info.si_value = timer.value;
}

bool is_on_signal_stack(uint64_t stack_pointer) {
    const stack_t& stack = threads::current->signal_stack;
    return (stack.ss_flags & kAutoDisarm) == 0 && stack_pointer - 1 - to_word(stack.ss_sp) < stack.ss_size;
}

stack_t visible_signal_stack() {
    stack_t stack = threads::current->signal_stack;
    if (is_on_signal_stack(threads::current->registers.stack_pointer)) stack.ss_flags |= SS_ONSTACK;
    return stack;
}

long change_signal_stack(const stack_t& stack) {
    const int mode = stack.ss_flags & ~kAutoDisarm;
    if (is_on_signal_stack(threads::current->registers.stack_pointer)) return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK) return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < kMinStackSize) return -ENOMEM;
    threads::current->signal_stack = mode == SS_DISABLE
                                         ? stack_t{nullptr, SS_DISABLE, 0}
                                         : stack_t{stack.ss_sp, stack.ss_flags & kAutoDisarm, stack.ss_size};
    return 0;
}

[[noreturn]] void die_of_bad_frame() {
    for (;;) Call(kFault, SIGSEGV, SI_KERNEL, 0, true).ask();
}

void deliver(const DueSignal& due) {
    Thread& thread = *threads::current;
    auto info = std::bit_cast<siginfo_t>(due.delivery.info);
    if (due.delivery.is_own_fault) {
        info = thread.fault;
    } else {
        localise(info);
    }
    const stack_t stack = visible_signal_stack();
    const bool switches_stacks =
        (due.action.flags & SA_ONSTACK) != 0 && (stack.ss_flags & (SS_ONSTACK | SS_DISABLE)) == 0;
    const uint64_t other_top = switches_stacks ? to_word(stack.ss_sp) + stack.ss_size : 0;
    if (!enter_handler(thread, due.action, {info, due.delivery.mask_to_restore, stack}, other_top)) die_of_bad_frame();
    if ((stack.ss_flags & kAutoDisarm) != 0) thread.signal_stack = {nullptr, SS_DISABLE, 0};
}

Disposition disposition_of(const SignalAction& action) {
    if (action.handler == 0) return Disposition::Default;
    return action.handler == kIgnored ? Disposition::Ignore : Disposition::Handle;
}

}  // namespace

void ignore(SignalSet signals) {
    for (size_t signal = 1; signal <= kSignalCount; ++signal) {
        if ((signals & signal_bit(signal)) != 0) actions[signal].handler = kIgnored;
    }
}

void read_delivery() {
    Thread& thread = *threads::current;
    if (thread.due_count == thread.due.size()) give_up();
    DueSignal& due = thread.due[thread.due_count++];
    channel.read(&due.delivery, sizeof due.delivery);
    SignalAction& action = actions[due.delivery.signal];
    due.action = action;
    if ((action.flags & SA_RESETHAND) != 0) action.handler = 0;
}

void deliver_due() {
    Thread& thread = *threads::current;
    for (const DueSignal& due : std::span(thread.due.data(), thread.due_count)) deliver(due);
    thread.due_count = 0;
}

void report_fault(const siginfo_t& fault) {
    Thread& thread = *threads::current;
    thread.fault = fault;
    const uint64_t place = thread.registers.instruction_pointer;
    Call(kFault, fault.si_signo, fault.si_code, process.is_in_own_image(place) ? 0 : process.window.to_neutral(place),
         false)
        .ask();
}

long set_action(const Arguments& arguments) {
    const int signal = static_cast<int>(arguments[0]);
    if (arguments[3] != sizeof(SignalSet) || signal < 1 || signal > static_cast<int>(kSignalCount)) {
        return reject(SYS_rt_sigaction, EINVAL);
    }
    const SignalAction old = actions[signal];
    if (arguments[1] == 0) {
        reject(SYS_rt_sigaction, 0);
    } else {
        auto action = load<SignalAction>(arguments[1]);
        if (!action) return reject(SYS_rt_sigaction, EFAULT);
        if (signal == SIGKILL || signal == SIGSTOP) return reject(SYS_rt_sigaction, EINVAL);
        action->mask &= ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
        action->flags = static_cast<uint32_t>(action->flags);
        // Without a handler, programs leave the mask and most flags uninitialised.
        const Disposition disposition = disposition_of(*action);
        const bool handles = disposition == Disposition::Handle;
        const uint64_t flags =
            handles ? action->flags : action->flags & (signal == SIGCHLD ? SA_NOCLDSTOP | SA_NOCLDWAIT : 0);
        // The reply brings signals only if the call was put off, so they still find the old action.
        if (const long result = Call(SYS_rt_sigaction, signal, disposition, flags, handles ? action->mask : 0).ask();
            result < 0) {
            return result;
        }
        actions[signal] = *action;
    }
    return arguments[2] == 0 || store(arguments[2], old) ? 0 : -EFAULT;
}

long set_stack(uint64_t new_stack, uint64_t old_stack) {
    const stack_t old = visible_signal_stack();
    long result = 0;
    if (new_stack != 0) {
        const auto stack = load<stack_t>(new_stack);
        result = stack ? change_signal_stack(*stack) : -EFAULT;
    }
    if (result == 0 && old_stack != 0 && !store(old_stack, old)) result = -EFAULT;
    Call(SYS_sigaltstack, result, threads::current->signal_stack.ss_size).tell();
    return result;
}

void return_from_handler() {
    Thread& thread = *threads::current;
    const uint64_t stack_pointer = thread.registers.stack_pointer;
    SavedContext saved;
    if (!leave_handler(thread, saved)) die_of_bad_frame();
    change_signal_stack(saved.signal_stack);
    Call(SYS_rt_sigreturn, saved.mask).ask();
    pauses::note_return_from_handler(stack_pointer);
}

long wait_for_signal(const Arguments& arguments) {
    siginfo_t info;
    const long result = Call(SYS_rt_sigtimedwait, arguments).with(1, &info).ask();
    if (result <= 0 || arguments[1] == 0) return result;
    localise(info);
    return store(arguments[1], info) ? result : -EFAULT;
}

long queue_signal(uint64_t number, const Arguments& arguments, size_t info_argument) {
    Call call(number, arguments);
    const auto given = load<siginfo_t>(arguments[info_argument]);
    if (!given) return call.ask();
    siginfo_t info{};
    info.si_signo = given->si_signo;
    info.si_errno = given->si_errno;
    info.si_code = given->si_code;
    info.si_pid = given->si_pid;
    info.si_uid = given->si_uid;
    info.si_ptr = reinterpret_cast<void*>(process.window.to_neutral(to_word(given->si_ptr)));
    return call.with(info_argument, &info).ask();
}

long create_timer(const Arguments& arguments) {
    Call call(SYS_timer_create, arguments);
    sigevent event{};
    std::optional<sigevent> given;
    if (arguments[1] != 0) {
        given = load<sigevent>(arguments[1]);
        if (!given) return reject(SYS_timer_create, EFAULT);
        event.sigev_notify = given->sigev_notify;
        if (given->sigev_notify != SIGEV_NONE) {
            event.sigev_signo = given->sigev_signo;
            event.sigev_value.sival_ptr =
                reinterpret_cast<void*>(process.comparable_pointer(to_word(given->sigev_value.sival_ptr)));
        }
        if (given->sigev_notify == SIGEV_THREAD_ID) event._sigev_un._tid = given->_sigev_un._tid;
        call.with(1, &event);
    }
    const long result = call.ask();
    if (const auto id = result == 0 ? load<int>(arguments[2]) : std::nullopt) {
        const sigval value = given ? given->sigev_value : sigval{.sival_ptr = reinterpret_cast<void*>(long{*id})};
        timer_values[static_cast<unsigned>(*id) % timer_values.size()] = {*id, value};
    }
    return result;
}

}  // namespace mvee::agent::signals
