#include "monitor/executor/comparator.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "monitor/protocol/clock_reading.h"
#include "monitor/protocol/waiting.h"
#include "monitor/syscalls/request_view.h"

namespace mvee::executor {
namespace {

constexpr size_t kReadAhead = 32 * kKiB;
constexpr size_t kDiscardStep = 16 * kKiB;
// What a variant has written may still be needed for the window, one request in hand, and the next.
constexpr size_t kCapacity = 2 * (kMaxRequestSize + Comparator::kWindow + kReadAhead) + kMaxRequestSize;
constexpr size_t kResidentCapacity = 2 * kMiB;

}  // namespace

Comparator::Comparator(const Channel& channel) : channel_(channel), copy_(Mapping::reserve(kCapacity)) {}

bool Comparator::poll() {
    for (size_t variant = 0; variant < channel_.variant_count(); ++variant) {
        if (!poll_variant(variant)) {
            culprit_ = variant;
            return false;
        }
    }
    return true;
}

bool Comparator::poll_variant(size_t variant) {
    RequestRing& ring = channel_.ring(variant);
    uint64_t& verified = verified_[variant];
    const uint64_t start = verified;
    const uint64_t written = ring.written.load();
    if (written == start) return true;
    offence_ = AlarmCause::MalformedRequest;
    if (written - start > kRingCapacity) return false;

    bool is_equal = true;
    const uint64_t common_end = std::min(written, known_);
    for_each_piece(ring.bytes, start, common_end - start, [&](const std::byte* piece, size_t size, size_t offset) {
        is_equal = is_equal && std::memcmp(piece, at(start + offset), size) == 0;
    });
    if (!is_equal) {
        offence_ = AlarmCause::Divergence;
        return false;
    }
    verified = common_end;
    if (written > known_ && !take_in(variant, written)) return false;
    if (verified == start) return true;
    ring.released.store(verified, std::memory_order_release);
    if (written - start > kRingCapacity / 2) {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        wake_sleeper(ring.variant_sleeps);
    }
    return true;
}

bool Comparator::take_in(size_t variant, uint64_t end) {
    for (;;) {
        const bool has_header = known_ - taken_ >= sizeof(RequestHeader);
        if (has_header && !syscalls::is_plausible_size(next_size())) return false;
        const uint64_t limit = std::min(end, taken_ + std::max<size_t>(kReadAhead, has_header ? next_size() : 0));
        if (limit <= known_) return true;
        std::byte* const to = copy_.data() + (known_ - base_);
        for_each_piece(
            channel_.ring(variant).bytes, known_, limit - known_,
            [&](const std::byte* piece, size_t size, size_t offset) { std::memcpy(to + offset, piece, size); });
        verified_[variant] = known_ = limit;
        leader_ = variant;
    }
}

bool Comparator::awaits_clock() const {
    return known_ - taken_ == kClockQuestionSize && verified_[0] < known_ &&
           reinterpret_cast<const RequestHeader*>(at(taken_))->number == syscalls::kClockReading;
}

Bytes Comparator::take_request() {
    if (taken_ - base_ >= kDiscardStep) discard_agreed();
    // A size that is no good makes a request that is none, and the caller finds it malformed.
    const Bytes request(at(taken_), syscalls::is_plausible_size(next_size()) ? next_size() : 0);
    taken_ += request.size();
    return request;
}

// Returns where the request begins in which `position` lies.
uint64_t Comparator::pass_requests_before(uint64_t position) {
    uint64_t start = base_;
    while (start + sizeof(RequestHeader) <= known_ && syscalls::is_plausible_size(size_at(start)) &&
           start + size_at(start) <= position) {
        history_[history_count_++ % history_.size()] = reinterpret_cast<const RequestHeader*>(at(start))->number;
        start += size_at(start);
    }
    return start;
}

void Comparator::discard_agreed() {
    const uint64_t agreed = this->agreed();
    // What stays is moved, so enough must go to pay for that.
    if (agreed - base_ < std::min(known_ - agreed, kWindow)) return;
    const uint64_t start = pass_requests_before(agreed);
    std::memmove(copy_.data(), at(start), known_ - start);
    if (known_ - base_ > kResidentCapacity && known_ - start < kResidentCapacity) {
        madvise(copy_.data() + kResidentCapacity, kCapacity - kResidentCapacity, MADV_DONTNEED);
    }
    base_ = start;
}

void Comparator::resume_at(uint64_t position) {
    base_ = taken_ = known_ = position;
    verified_.fill(position);
}

Alarm Comparator::describe_request_at(uint64_t position, AlarmCause cause, VariantSet suspects) {
    Alarm alarm{};
    alarm.cause = cause;
    alarm.suspects = suspects;
    const uint64_t start = pass_requests_before(position);
    alarm.position = start;
    alarm.offset = position - start;
    alarm.witnesses = channel_.those([&](size_t variant) { return verified_[variant] > position; }) & ~suspects;
    alarm.has_expected = known_ - start >= sizeof(RequestHeader);
    std::memcpy(&alarm.expected, at(start), std::min(known_ - start, offsetof(RequestExcerpt, word_at_difference)));

    alarm.history_size = std::min(history_count_, history_.size());
    for (size_t index = 0; index < alarm.history_size; ++index) {
        alarm.history[index] = history_[(history_count_ - alarm.history_size + index) % history_.size()];
    }
    for (size_t variant = 0; variant < channel_.variant_count(); ++variant) {
        alarm.registers_addresses[variant] = channel_.ring(variant).registers_address;
    }
    return alarm;
}

void Comparator::describe_difference(Alarm& alarm, uint64_t start, size_t variant) const {
    const RequestRing& ring = channel_.ring(variant);
    const uint64_t written = ring.written;
    const auto expected = [&](uint64_t position) { return position < known_ ? *at(position) : std::byte{}; };
    const auto found = [&](uint64_t position) {
        if (position < verified_[variant]) return expected(position);
        return position < written ? ring.bytes[position % kRingCapacity] : std::byte{};
    };
    const auto fill = [&](void* to, size_t offset, size_t size, auto source) {
        for (size_t index = 0; index < size; ++index)
            static_cast<std::byte*>(to)[index] = source(start + offset + index);
    };
    fill(&alarm.found, 0, offsetof(RequestExcerpt, word_at_difference), found);
    fill(&alarm.found.word_at_difference, align_down(alarm.offset, 8), 8, found);
    fill(&alarm.expected.word_at_difference, align_down(alarm.offset, 8), 8, expected);

    if (alarm.offset < sizeof(RequestHeader) || alarm.offset >= alarm.expected.header.size) return;
    alarm.context_start = std::max(alarm.offset - Alarm::kContextSize / 3, sizeof(RequestHeader));
    alarm.context_size = std::min<size_t>(Alarm::kContextSize, alarm.expected.header.size - alarm.context_start);
    fill(alarm.expected_context.data(), alarm.context_start, alarm.context_size, expected);
    fill(alarm.found_context.data(), alarm.context_start, alarm.context_size, found);
}

Alarm Comparator::describe_misbehaviour() {
    uint64_t position = verified_[culprit_];
    if (offence_ != AlarmCause::Divergence) return describe(offence_, variant_bit(culprit_));
    const RequestRing& ring = channel_.ring(culprit_);
    while (position + 1 < known_ && ring.bytes[position % kRingCapacity] == *at(position)) ++position;
    Alarm alarm = describe_request_at(position, offence_, variant_bit(culprit_));
    describe_difference(alarm, position - alarm.offset, culprit_);
    return alarm;
}

Alarm Comparator::describe(AlarmCause cause, VariantSet suspects) {
    return describe_request_at(verified_[std::countr_zero(suspects)], cause, suspects);
}

Alarm Comparator::describe_last_as_malformed() {
    const VariantSet authors = channel_.everyone() & ~laggards();
    return describe_request_at(taken_ - (taken_ > base_ ? 1 : 0), AlarmCause::MalformedRequest, authors);
}

}  // namespace mvee::executor
