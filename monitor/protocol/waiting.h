// How both ends of a channel wait for each other: spin briefly, then yield, and only then sleep.
#pragma once

#include <linux/futex.h>

#include <algorithm>
#include <atomic>

#include "monitor/x86_64/processor.h"

namespace mvee {

// `Clock()` gives nanoseconds.
template <auto Clock>
class AwakeWaiter {
public:
    // Returns false if it is time to sleep. Spinning is useless while the peer needs this very core.
    template <typename Ready, typename Predicate, typename Limit>
    bool wait(Ready ready, Predicate peer_is_on_another_core, Limit yields) {
        for (uint32_t round = 0; round < yields(); ++round) {
            for (int spins = peer_is_on_another_core() ? kSpinsBeforeYield : 0; spins > 0; --spins) {
                if (ready()) return true;
                relax_processor();
            }
            if (ready()) return true;
            if (!yield() && (round >= kRoundsWithoutYield || !peer_is_on_another_core())) break;
            if (ready()) return true;
        }
        return ready();
    }

private:
    static constexpr int kSpinsBeforeYield = 40;
    static constexpr uint32_t kRoundsWithoutYield = 8;
    static constexpr uint64_t kShortYieldsToForgive = 200, kSampling = 7;
    static constexpr int64_t kHighestPenalty = 100;
    static constexpr int64_t kTimeSlice = 1'200'000, kLongestAbstinence = 250'000'000;

    // A stranger that is yielded to keeps the core for a whole slice, where a sleeper would be woken at once.
    bool yield() {
        if (penalty_ == 0 && ++untimed_yields_ % kSampling != 0) {
            raw_syscall(SYS_sched_yield);
            return true;
        }
        const int64_t start = Clock();
        if (start < abstains_until_) return false;
        raw_syscall(SYS_sched_yield);
        const int64_t lost = Clock() - start;
        if (lost > kTimeSlice) {
            abstains_until_ = start + lost + std::min(kLongestAbstinence, lost * penalty_);
            penalty_ = std::min(4 * penalty_ + 1, kHighestPenalty);
            short_yields_ = 0;
        } else if (++short_yields_ == kShortYieldsToForgive) {
            penalty_ = 0;
        }
        return true;
    }

    int64_t abstains_until_ = 0, penalty_ = 0;
    uint64_t short_yields_ = 0, untimed_yields_ = 0;
};

// Returns whether the peer is on another core. The peer polls the cache line of `own`, so it is seldom written.
inline bool compare_cores(std::atomic<uint32_t>& own, const std::atomic<uint32_t>& peer) {
    const uint32_t core = current_core();
    if (own.load(std::memory_order_relaxed) != core) own.store(core, std::memory_order_relaxed);
    return peer.load(std::memory_order_relaxed) != core;
}

// The caller has stored its news with sequential consistency, as the sleeper has stored its word.
inline void wake_sleeper(std::atomic<uint32_t>& sleeps) {
    if (sleeps.load() != 0 && sleeps.exchange(0) != 0) raw_syscall(SYS_futex, &sleeps, FUTEX_WAKE, 1);
}

}  // namespace mvee
