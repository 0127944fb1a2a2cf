#include "monitor/agent/futexes.h"

#include <linux/futex.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/regions.h"
#include "monitor/agent/signals.h"

namespace mvee::agent::futexes {
namespace {

using namespace syscalls;

constexpr uint32_t kAnyBits = FUTEX_BITSET_MATCH_ANY;

uint64_t last_key;

const Region* mirror_at(uint64_t address) {
    const Region* region = regions::find(address);
    return region != nullptr && region->backing == Backing::Mirror ? region : nullptr;
}

// Objects may lie at different offsets in each variant, so a private word is known by a serial number while somebody
// waits on it. Returns zero if nobody does.
uint64_t key_of(uint64_t address) {
    const Region* region = regions::find(address);
    if (region != nullptr && region->backing == Backing::SharedAnonymous) {
        return kFirstSharedFutexKey | process.window.to_neutral(address);
    }
    const auto waiter = std::ranges::find(threads::all(), address, &ThreadEntry::futex_address);
    return waiter == threads::all().end() ? 0 : waiter->futex_key;
}

long wait(uint64_t address, int operation, uint32_t expected, uint64_t timeout, uint32_t bits) {
    if (const Region* region = mirror_at(address)) {
        return Call(kSharedFutex, region->mirror, region->offset_of(address), operation, expected, timeout, bits).ask();
    }
    const auto word = load<uint32_t>(address);
    if (!word || *word != expected) return reject(SYS_futex, word ? EAGAIN : EFAULT);
    uint64_t key = key_of(address);
    if (key == 0) key = ++last_key;
    ThreadEntry& entry = threads::entry_of(threads::current);
    entry.futex_address = address;
    entry.futex_key = key;
    const long result = Call(kFutexWait, key, operation, timeout, bits).ask();
    threads::entry_of(threads::current).futex_address = 0;
    return result;
}

long wake(uint64_t address, uint32_t count, uint32_t bits = kAnyBits) {
    if (const Region* region = mirror_at(address)) {
        return Call(kSharedFutex, region->mirror, region->offset_of(address), FUTEX_WAKE_BITSET, count, 0, bits)
            .ask_quietly();
    }
    if (const uint64_t key = key_of(address); key != 0) return Call(kFutexWake, key, count, bits).ask_quietly();
    Call(SYS_futex, FUTEX_WAKE).tell();
    return 0;
}

// Every user of a futex must cope with an early wake-up, so waiters are woken instead of moved.
long requeue(const Arguments& arguments, bool compares) {
    const int woken = static_cast<int>(arguments[2]);
    const int moved = static_cast<int>(arguments[3]);
    if (woken < 0 || moved < 0) return reject(SYS_futex, EINVAL);
    if (compares) {
        const auto word = load<uint32_t>(arguments[0]);
        if (word != static_cast<uint32_t>(arguments[5])) return reject(SYS_futex, word ? EAGAIN : EFAULT);
    }
    return wake(arguments[0], std::min<long>(long{woken} + moved, INT_MAX));
}

long change_and_wake(const Arguments& arguments) {
    const auto code = static_cast<int32_t>(arguments[5]);
    const auto old = load<int32_t>(arguments[4]);
    if (!old) return reject(SYS_futex, EFAULT);
    int32_t operand = static_cast<int32_t>(static_cast<uint32_t>(code) << 8) >> 20;
    if (code < 0) operand = 1 << (operand & 31);
    const int32_t other = static_cast<int32_t>(static_cast<uint32_t>(code) << 20) >> 20;
    const std::array changes{operand, static_cast<int32_t>(int64_t{*old} + operand), *old | operand, *old & ~operand,
                             *old ^ operand};
    const std::array conditions{*old == other, *old != other,  (*old < other),
                                *old <= other, (*old > other), *old >= other};
    const size_t change = (code >> 28) & 7;
    const size_t condition = (code >> 24) & 15;
    if (change >= changes.size() || condition >= conditions.size()) return reject(SYS_futex, ENOSYS);
    if (!store(arguments[4], changes[change])) return reject(SYS_futex, EFAULT);
    const long woken = wake(arguments[0], arguments[2]);
    return conditions[condition] ? woken + wake(arguments[4], arguments[3]) : woken;
}

uint32_t own_id() { return threads::entry_of(threads::current).id; }

// Threads run one at a time, so there is no priority to inherit: these are plain locks.
long lock(uint64_t address, int clock_flag, uint64_t deadline, bool waits) {
    for (uint32_t waiters = 0;; waiters = FUTEX_WAITERS) {
        const auto word = load<uint32_t>(address);
        if (!word) return reject(SYS_futex, EFAULT);
        const uint32_t owner = *word & FUTEX_TID_MASK;
        if (owner == 0) return store(address, *word | waiters | own_id()) ? 0 : -EFAULT;
        if (owner == own_id() || !waits) return reject(SYS_futex, waits || owner == own_id() ? EDEADLK : EAGAIN);
        store(address, *word | FUTEX_WAITERS);
        const long result = wait(address, FUTEX_WAIT_BITSET | clock_flag, *word | FUTEX_WAITERS, deadline, kAnyBits);
        if (result == -ETIMEDOUT || result == -EINVAL || result == -EFAULT) return result;
        if (signals::are_due()) return kRestartCall;
    }
}

long unlock(uint64_t address) {
    if ((load<uint32_t>(address).value_or(0) & FUTEX_TID_MASK) != own_id()) return reject(SYS_futex, EPERM);
    store<uint32_t>(address, 0);
    wake(address, INT_MAX);
    return 0;
}

void abandon_lock(uint64_t address, int64_t owner) {
    const uint32_t word = load<uint32_t>(address).value_or(0);
    if ((word & FUTEX_TID_MASK) != owner) return;
    store<uint32_t>(address, (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
    wake(address, 1);
}

}  // namespace

long perform(const Arguments& arguments) {
    const uint64_t address = arguments[0];
    const int operation = static_cast<int>(arguments[1]) & ~FUTEX_PRIVATE_FLAG;
    const auto value = static_cast<uint32_t>(arguments[2]);
    const auto bits = static_cast<uint32_t>(arguments[5]);
    if (address % sizeof(uint32_t) != 0) return reject(SYS_futex, EINVAL);

    switch (operation & FUTEX_CMD_MASK) {
        case FUTEX_WAIT: return wait(address, operation, value, arguments[3], kAnyBits);
        case FUTEX_WAKE: return wake(address, value);
        case FUTEX_WAIT_BITSET:
            return bits == 0 ? reject(SYS_futex, EINVAL) : wait(address, operation, value, arguments[3], bits);
        case FUTEX_WAKE_BITSET: return bits == 0 ? reject(SYS_futex, EINVAL) : wake(address, value, bits);
        case FUTEX_REQUEUE: return requeue(arguments, false);
        case FUTEX_CMP_REQUEUE: return requeue(arguments, true);
        case FUTEX_WAKE_OP: return change_and_wake(arguments);
        case FUTEX_LOCK_PI: return lock(address, FUTEX_CLOCK_REALTIME, arguments[3], true);
        case FUTEX_LOCK_PI2: return lock(address, operation & FUTEX_CLOCK_REALTIME, arguments[3], true);
        case FUTEX_TRYLOCK_PI: return lock(address, 0, 0, false);
        case FUTEX_UNLOCK_PI: return unlock(address);
        default: return refuse(SYS_futex, operation, ENOSYS);
    }
}

long set_robust_list(uint64_t head, uint64_t size) {
    Call(SYS_set_robust_list, size).tell();
    if (size != sizeof(robust_list_head)) return -EINVAL;
    threads::current->robust_list = head;
    return 0;
}

long get_robust_list(const Arguments& arguments) {
    Call(SYS_get_robust_list, arguments).tell();
    const int id = static_cast<int>(arguments[0]);
    const auto entry = std::ranges::find(threads::all(), id == 0 ? own_id() : id, &ThreadEntry::id);
    if (entry == threads::all().end()) return -ESRCH;
    return store(arguments[2], sizeof(robust_list_head)) && store(arguments[1], entry->thread->robust_list) ? 0
                                                                                                            : -EFAULT;
}

void abandon_locks(const ThreadEntry& owner) {
    constexpr uint64_t kInheritsPriority = 1;
    const uint64_t list = owner.thread->robust_list;
    const auto head = list == 0 ? std::nullopt : load<robust_list_head>(list);
    if (!head) return;
    uint64_t entry = to_word(head->list.next) & ~kInheritsPriority;
    for (int visited = 0; entry != list && entry != 0 && visited < ROBUST_LIST_LIMIT; ++visited) {
        const uint64_t next = load<uint64_t>(entry).value_or(0) & ~kInheritsPriority;
        abandon_lock(entry + head->futex_offset, owner.id);
        entry = next;
    }
    if (const uint64_t pending = to_word(head->list_op_pending) & ~kInheritsPriority; pending != 0) {
        abandon_lock(pending + head->futex_offset, owner.id);
    }
}

void announce_end(const Thread& thread) {
    if (thread.clear_id_address != 0 && store<uint32_t>(thread.clear_id_address, 0)) wake(thread.clear_id_address, 1);
}

}  // namespace mvee::agent::futexes
