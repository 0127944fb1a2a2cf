// The memory that the executor shares with the variants of one process: a request ring for each, and one log for all.
// Both are byte streams. A position counts bytes since the start, and never wraps.
#pragma once

#include <array>
#include <atomic>

#include "monitor/protocol/limits.h"

namespace mvee {

inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kRingCapacity = 256 * kKiB;
inline constexpr size_t kLogCapacity = 512 * kKiB;

struct CallCounts {
    uint64_t all = 0, trapped = 0;

    CallCounts& operator+=(const CallCounts& other) { return *this = {all + other.all, trapped + other.trapped}; }
};

// The variant can write all of this, whoever a field is meant for. The executor checks `written`, copies bytes before
// it looks at them, and takes the rest as hints with which a variant can only harm itself.
struct RequestRing {
    // From the variant.
    alignas(kCacheLine) std::atomic<uint64_t> written;
    std::atomic<uint32_t> cpu;
    alignas(kCacheLine) std::atomic<uint64_t> log_consumed;
    alignas(kCacheLine) std::atomic<uint32_t> paused_for;  // The PauseRequest at which it stands still.
    std::atomic<uint64_t> registers_address;               // For a backtrace.

    std::atomic<uint64_t> shown_number;          // Which may be an address.
    alignas(kCacheLine) CallCounts call_counts;  // For `mvee status`.

    // From the executor.
    alignas(kCacheLine) std::atomic<uint64_t> released;

    // Futex words, set by the side that goes to sleep and cleared by the side that wakes it.
    alignas(kCacheLine) std::atomic<uint32_t> variant_sleeps;
    std::atomic<uint32_t> executor_sleeps;

    alignas(kCacheLine) std::array<std::byte, kRingCapacity> bytes;
};

enum class PauseReason : uint32_t { None, Switch, Signal };

// The executor's wish that all variants stand still between two calls. A serial number tells one wish from the next.
struct PauseRequest {
    uint32_t word = 0;

    constexpr PauseReason reason() const { return PauseReason{word & 3}; }
    constexpr PauseRequest next(PauseReason reason) const { return {(word | 3) + 1 + static_cast<uint32_t>(reason)}; }
};

// Sealed against writing in the variants, so the executor can trust all of it.
struct Log {
    alignas(kCacheLine) std::atomic<uint64_t> written;
    std::atomic<uint32_t> executor_cpu;

    alignas(kCacheLine) std::atomic<PauseRequest> pause;
    std::atomic<uint32_t> yields_before_sleep;
    std::atomic<bool> has_news;  // A signal or another thread waits for the next reply.

    // A child of vfork runs in its parent's variants, and hands the channel back through these.
    alignas(kCacheLine) std::atomic<uint64_t> requests_taken;
    std::atomic<bool> reply_is_due;
    std::atomic<uint32_t> borrowers;
    uint64_t recorded, requests_digest;

    alignas(kCacheLine) std::array<std::byte, kLogCapacity> bytes;
};

// Calls `visit(piece, size, offset)` on the one or two contiguous pieces of a stretch of a stream.
template <typename Bytes, typename Visitor>
void for_each_piece(Bytes& bytes, uint64_t position, size_t size, Visitor visit) {
    const size_t start = position % bytes.size();
    const size_t first = size < bytes.size() - start ? size : bytes.size() - start;
    visit(bytes.data() + start, first, size_t{0});
    if (first < size) visit(bytes.data(), size - first, first);
}

}  // namespace mvee
