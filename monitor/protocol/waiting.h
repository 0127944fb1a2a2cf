// How both ends of a channel wait for each other: spin briefly, then yield, and only then sleep.
#pragma once

#include <linux/futex.h>

#include <atomic>

#include "monitor/x86_64/processor.h"

namespace mvee {

inline constexpr int kSpinsBeforeYield = 40;

// Returns false if it is time to sleep. Spinning is useless while the peer needs this very core.
template <typename Ready, typename Predicate>
bool wait_awake(Ready ready, Predicate peer_is_on_another_core, uint32_t yields) {
    for (uint32_t round = 0; round < yields; ++round) {
        for (int spins = peer_is_on_another_core() ? kSpinsBeforeYield : 0; spins > 0; --spins) {
            if (ready()) return true;
            relax_processor();
        }
        if (ready()) return true;
        raw_syscall(SYS_sched_yield);
        if (ready()) return true;
    }
    return ready();
}

// The caller has stored its news with sequential consistency, as the sleeper has stored its word.
inline void wake_sleeper(std::atomic<uint32_t>& sleeps) {
    if (sleeps.load() != 0 && sleeps.exchange(0) != 0) raw_syscall(SYS_futex, &sleeps, FUTEX_WAKE, 1);
}

}  // namespace mvee
