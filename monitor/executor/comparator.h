// Compares the variants' request streams. Whichever variant is first supplies each byte, which is copied out of its
// reach; the others must then supply the same. The executor acts only on that copy.
#pragma once

#include <algorithm>
#include <optional>

#include "monitor/base/messages.h"
#include "monitor/executor/channel.h"

namespace mvee::executor {

class Comparator {
public:
    // How far the requests that were served may be ahead of the slowest variant.
    static constexpr size_t kWindow = 128 * kKiB;

    explicit Comparator(const Channel& channel);

    // Takes in what the variants have written. Returns false once one has misbehaved.
    bool poll();

    // Whether the next request is whole. It stays in place until the one after it is taken.
    bool has_request() const { return known_ - taken_ >= sizeof(RequestHeader) && known_ - taken_ >= next_size(); }
    Bytes take_request();

    bool is_drained() const { return known_ == taken_; }
    uint64_t taken() const { return taken_; }
    uint64_t agreed() const {
        return std::min(taken_, std::ranges::min(std::span(verified_.data(), channel_.variant_count())));
    }
    // Whether the others can go no further until the first variant has read a clock.
    bool awaits_clock() const;
    size_t leader() const { return leader_; }
    // Those that are more than `allowance` bytes short of having made every request that was taken.
    VariantSet laggards(size_t allowance = 0) const {
        return channel_.those([&](size_t variant) { return verified_[variant] + allowance < taken_; });
    }

    // Goes on where another executor has left off, at a point that all variants have reached.
    void resume_at(uint64_t position);

    // What poll() has found.
    Alarm describe_misbehaviour();
    // An alarm about the first request that one of the suspects has yet to make.
    Alarm describe(AlarmCause cause, VariantSet suspects);
    Alarm describe_last_as_malformed();

private:
    bool poll_variant(size_t variant);
    bool take_in(size_t variant, uint64_t end);
    const std::byte* at(uint64_t position) const { return copy_.data() + (position - base_); }
    uint32_t size_at(uint64_t position) const { return reinterpret_cast<const RequestHeader*>(at(position))->size; }
    uint32_t next_size() const { return size_at(taken_); }
    uint64_t pass_requests_before(uint64_t position);
    void discard_agreed();
    Alarm describe_request_at(uint64_t position, AlarmCause cause, VariantSet suspects);
    void describe_difference(Alarm& alarm, uint64_t start, size_t variant) const;

    const Channel& channel_;
    Mapping copy_;  // The stream from `base_`, where a request begins, to `known_`.
    uint64_t base_ = 0, taken_ = 0, known_ = 0;
    std::array<uint64_t, kMaxVariants> verified_{};
    size_t leader_ = 0;

    std::array<uint16_t, Alarm::kHistoryLength> history_{};
    uint64_t history_count_ = 0;
    size_t culprit_ = 0;
    AlarmCause offence_{};
};

}  // namespace mvee::executor
