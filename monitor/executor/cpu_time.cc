#include "monitor/executor/cpu_time.h"

#include <sys/times.h>

#include "monitor/executor/process.h"

namespace mvee::executor {
namespace {

constexpr Duration kTick = 10ms;

bool is_valid(timeval time) { return time.tv_sec >= 0 && time.tv_usec >= 0 && time.tv_usec < 1'000'000; }
timespec widen(timeval time) { return {time.tv_sec, time.tv_usec * 1000}; }
timeval narrow(timespec time) { return {time.tv_sec, time.tv_nsec / 1000}; }
bool is_armed(const itimerspec& times) { return times.it_value.tv_sec != 0 || times.it_value.tv_nsec != 0; }

}  // namespace

bool is_own_cpu_clock(clockid_t clock) {
    constexpr int kDeviceClock = 3;
    if (clock >= 0) return clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    const pid_t owner = ~(clock >> 3);
    return (clock & 7) != kDeviceClock && (owner == 0 || process().has_thread(owner));
}

clockid_t variant_clock() {
    // A child's executor can be here before its variants have forked.
    constexpr int kPatience = 10'000;
    for (int round = 0; round < kPatience && process().variants->process_ids().front() == 0; ++round) usleep(100);
    return cpu_clock_of(process().variants->process_ids().front());
}

long read_time(Twin& twin, Call& call) {
    if (call.row.number == SYS_time) {
        const time_t now = read_clock(CLOCK_REALTIME_COARSE) / 1s;
        return call.is_null(0) || call.put(0, now) == 0 ? now : -EFAULT;
    }
    if (call.row.number == SYS_gettimeofday) {
        return call.is_null(0) || !call.is_null(1) ? twin.run(call)
                                                   : call.put(0, to_timeval(read_clock(CLOCK_REALTIME)));
    }
    timespec now{};
    if (clock_gettime(call.integer(0), &now) != 0) return -errno;
    if (is_own_cpu_clock(call.integer(0))) now = to_timespec(to_duration(now) + process().cpu_time.of_program());
    return call.put(1, now);
}

Duration CpuTime::of_program() const { return of_earlier_variants_ + read_clock(variant_clock()); }

long CpuTime::report_usage(Twin& twin, const Call& call) const {
    const long result = twin.run(call);
    if (is_error(result)) return result;
    if (call.row.number == SYS_times) {
        if (auto* usage = call.object<tms>(0)) usage->tms_utime += of_program() / kTick;
    } else if (auto* usage = call.object<rusage>(1); call.integer(0) != RUSAGE_CHILDREN) {
        usage->ru_utime = to_timeval(to_duration(usage->ru_utime) + of_program());
    }
    return result;
}

long CpuTime::set_timer(Timer timer, const itimerspec& times) {
    if (!timers_[timer]) {
        if (!is_armed(times)) return 0;
        sigevent event{};
        event.sigev_signo = std::array{SIGVTALRM, SIGPROF, SIGXCPU, SIGKILL}[timer];
        int id = 0;
        if (const long result = raw_syscall(SYS_timer_create, variant_clock(), &event, &id); result < 0) return result;
        timers_[timer] = id;
    }
    return raw_syscall(SYS_timer_settime, timers_[timer].value_or(-1), 0, &times);
}

itimerspec CpuTime::get_timer(Timer timer) const {
    itimerspec times{};
    raw_syscall(SYS_timer_gettime, timers_[timer].value_or(-1), &times);
    return times;
}

long CpuTime::interval_timer(Twin& twin, Call& call) {
    if (call.integer(0) != ITIMER_VIRTUAL && call.integer(0) != ITIMER_PROF) return twin.run(call);
    const Timer timer = call.integer(0) == ITIMER_VIRTUAL ? kVirtual : kProfiling;
    const itimerspec old = get_timer(timer);
    const itimerval old_times{narrow(old.it_interval), narrow(old.it_value)};
    if (call.row.number == SYS_getitimer) return call.put(1, old_times);

    const itimerval none{};
    const auto* times = call.is_null(1) ? &none : call.object<itimerval>(1);
    if (times == nullptr) return -EFAULT;
    if (!is_valid(times->it_interval) || !is_valid(times->it_value)) return -EINVAL;
    const long result = set_timer(timer, {widen(times->it_interval), widen(times->it_value)});
    return result < 0 || call.is_null(2) ? result : call.put(2, old_times);
}

void CpuTime::enforce(const rlimit& limit) {
    const auto until = [&](rlim_t seconds) {
        return seconds > INT32_MAX ? timespec{} : to_timespec(std::max<Duration>(seconds * 1s - of_program(), 1ns));
    };
    set_timer(kSoftLimit, {to_timespec(1s), limit.rlim_cur < limit.rlim_max ? until(limit.rlim_cur) : timespec{}});
    set_timer(kHardLimit, {{}, until(limit.rlim_max)});
}

void CpuTime::leave_variants() {
    // A program that has never asked cannot miss the time.
    if (!process().variants->knows_process_ids()) return;
    of_earlier_variants_ = of_program();
    for (const Timer timer : {kVirtual, kProfiling}) carried_[timer] = get_timer(timer);
    for (std::optional<int>& timer : timers_) {
        if (timer) raw_syscall(SYS_timer_delete, *timer);
        timer.reset();
    }
}

void CpuTime::adopt_variants() {
    for (const Timer timer : {kVirtual, kProfiling}) set_timer(timer, std::exchange(carried_[timer], {}));
    rlimit limit{};
    getrlimit(RLIMIT_CPU, &limit);
    enforce(limit);
}

}  // namespace mvee::executor
