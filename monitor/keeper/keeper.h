// A parent for the program that keeps its privileges and its listening sockets, and starts it again: after an alarm,
// or on a timer. As the first process of a container it also reaps orphans.
#pragma once

#include <csignal>

#include "monitor/base/clock.h"
#include "monitor/executor/run.h"

namespace mvee::keeper {

struct Plan {
    bool restarts = false;
    Duration refresh_interval{};  // Zero for never.
    Duration grace = 30s;         // For the old generation to finish.
    int stop_signal = SIGTERM;
    bool overlaps = false;  // The new generation starts before the old one is asked to stop.

    bool is_needed() const { return restarts || refresh_interval != Duration{}; }
};

// Ends as the program does.
[[noreturn]] void keep(const executor::Job& job, const Plan& plan);

}  // namespace mvee::keeper
