#include "monitor/executor/baton.h"

#include <linux/futex.h>

#include <algorithm>
#include <csignal>
#include <span>
#include <vector>

#include "monitor/protocol/request.h"
#include "monitor/x86_64/processor.h"

namespace mvee::executor {

struct Baton::Shared {
    std::atomic<uint32_t> holder;  // A futex with priority inheritance, the only kind that the kernel hands over.
    uint32_t slots_in_use;
    uint64_t arrivals;
    std::array<Waiter, 1 << 17> slots;

    std::span<Waiter> waiters() { return {slots.data(), slots_in_use}; }
};

Baton::Baton() : memory_(Mapping::reserve(sizeof(Shared), MAP_SHARED)) {}

void Baton::acquire(pid_t thread) {
    std::atomic<uint32_t>& holder = shared().holder;
    for (uint32_t seen = 0; !holder.compare_exchange_strong(seen, thread);) {
        const long result = raw_syscall(SYS_futex, &holder, FUTEX_LOCK_PI);
        if (result == 0) return;
        // The holder has died while nobody waited.
        seen = result == -ESRCH ? (seen | (holder & FUTEX_WAITERS)) : 0;
    }
}

void Baton::release(pid_t thread) {
    uint32_t alone = thread;
    if (!shared().holder.compare_exchange_strong(alone, 0)) raw_syscall(SYS_futex, &shared().holder, FUTEX_UNLOCK_PI);
}

bool Baton::is_wanted() const { return (shared().holder.load(std::memory_order_relaxed) & FUTEX_WAITERS) != 0; }

Baton::Waiter& Baton::enlist(pid_t process, uint64_t key, uint32_t bits) {
    Shared& table = shared();
    const std::span<Waiter> waiters = table.waiters();
    const auto free = std::ranges::find(waiters, 0, &Waiter::process);
    Waiter& waiter = free != waiters.end() ? *free : table.slots.at(table.slots_in_use++);
    waiter.is_waiting = 1;
    waiter.bits = bits;
    waiter.process = process;
    waiter.key = key;
    waiter.arrival = ++table.arrivals;
    return waiter;
}

void Baton::dismiss(Waiter& waiter) {
    waiter.process = 0;
    waiter.is_waiting = 0;
    Shared& table = shared();
    while (table.slots_in_use > 0 && table.waiters().back().process == 0) --table.slots_in_use;
}

long Baton::wake(pid_t process, uint64_t key, long count, uint32_t bits) {
    std::vector<Waiter*> candidates;
    for (Waiter& waiter : shared().waiters()) {
        if (waiter.key != key || waiter.is_waiting == 0 || (waiter.bits & bits) == 0) continue;
        if (waiter.process == process || key >= kFirstSharedFutexKey) candidates.push_back(&waiter);
    }
    std::ranges::sort(candidates, {}, &Waiter::arrival);

    long woken = 0;
    for (Waiter* waiter : candidates) {
        if (waiter->process != process && raw_syscall(SYS_kill, waiter->process, 0) == -ESRCH) {
            dismiss(*waiter);
            continue;
        }
        waiter->is_waiting = 0;
        raw_syscall(SYS_futex, &waiter->is_waiting, FUTEX_WAKE, 1);
        if (++woken >= count) break;
    }
    return woken;
}

}  // namespace mvee::executor
