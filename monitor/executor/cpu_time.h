// The program's CPU time is the executor's, which makes its calls, and the first variant's, which runs its code.
#pragma once

#include <sys/resource.h>

#include "monitor/executor/twin.h"

namespace mvee::executor {

bool is_own_cpu_clock(clockid_t clock);
clockid_t variant_clock();

// clock_gettime, gettimeofday and time.
long read_time(Twin& twin, Call& call);

class CpuTime {
public:
    Duration of_program() const;

    long report_usage(Twin& twin, const Call& call) const;
    long interval_timer(Twin& twin, Call& call);
    void enforce(const rlimit& limit);

    // An execve replaces the variant whose clock this is.
    void leave_variants();
    void adopt_variants();

private:
    enum Timer { kVirtual, kProfiling, kSoftLimit, kHardLimit, kTimerCount };

    long set_timer(Timer timer, const itimerspec& times);
    itimerspec get_timer(Timer timer) const;

    Duration of_earlier_variants_{};
    std::array<std::optional<int>, kTimerCount> timers_;
    std::array<itimerspec, kTimerCount> carried_{};
};

}  // namespace mvee::executor
