#pragma once

#include <sys/time.h>

#include <chrono>
#include <ctime>

namespace mvee {

using namespace std::chrono_literals;
using Duration = std::chrono::nanoseconds;

constexpr Duration to_duration(timespec time) { return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec); }
constexpr Duration to_duration(timeval time) { return to_duration(timespec{time.tv_sec, time.tv_usec * 1000}); }
constexpr timespec to_timespec(Duration time) { return {time / 1s, (time % 1s).count()}; }
constexpr timeval to_timeval(Duration time) { return {time / 1s, time % 1s / 1us}; }

// Zero for the clock of a process that is gone.
inline Duration read_clock(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time{};
    clock_gettime(clock, &time);
    return to_duration(time);
}

// What clock_getcpuclockid() returns, without its system call.
constexpr clockid_t cpu_clock_of(pid_t process) {
    return static_cast<clockid_t>(~static_cast<unsigned>(process) << 3 | 2);
}

}  // namespace mvee
