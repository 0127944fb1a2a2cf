#include "monitor/executor/signal_calls.h"

#include "monitor/executor/process.h"

namespace mvee::executor {

long change_mask(Twin& twin, Call& call) {
    if (call.arguments[3] != sizeof(SignalSet)) return -EINVAL;
    const SignalSet old = twin.signals.mask();
    if (!call.is_null(1)) {
        const auto* given = call.object<SignalSet>(1);
        if (given == nullptr) return -EFAULT;
        SignalSet mask = *given;
        switch (call.integer(0)) {
            case SIG_BLOCK: mask |= old; break;
            case SIG_UNBLOCK: mask = old & ~mask; break;
            case SIG_SETMASK: break;
            default: return -EINVAL;
        }
        if (mask != old) twin.signals.set_mask(mask);
    }
    return call.is_null(2) ? 0 : call.put(2, old);
}

long send_signal(Twin& twin, const Call& call, int signal) {
    constexpr useconds_t kTimeToStop = 5000;
    const long result = twin.run(call);
    // The target may be next in line for the baton, and must have left the line before it is handed on.
    if (result == 0 && process().shares_baton && !call.may_block && signal >= SIGSTOP && signal <= SIGTTOU)
        usleep(kTimeToStop);
    return result;
}

long take_fault(Twin& twin, const Call& call) {
    process().variants->record_log();
    const int signal = call.integer(0);
    const bool is_fault = signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGTRAP;
    if (call.integer(3) != 0 || (!is_fault && signal != SIGSEGV)) die_of(SIGSEGV);
    twin.signals.deliver_fault(*process().variants, signal);
    return 0;
}

long create_or_delete_timer(Twin& twin, Call& call) {
    std::vector<int>& timers = process().timers;
    if (call.row.number == SYS_timer_delete) return std::erase(timers, call.integer(0)) == 0 ? -EINVAL : twin.run(call);
    if (is_own_cpu_clock(call.integer(0))) call.arguments[0] = variant_clock();
    const long result = twin.run(call);
    if (result == 0) timers.push_back(*call.object<int>(2));
    return result;
}

void delete_timers() {
    for (const int timer : std::exchange(process().timers, {})) raw_syscall(SYS_timer_delete, timer);
}

}  // namespace mvee::executor
