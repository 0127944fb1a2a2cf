// The facts of an alarm, as the executor or the supervisor finds them. The report is made from these.
#pragma once

#include "monitor/protocol/request.h"

namespace mvee {

// A bit for each variant.
using VariantSet = uint32_t;
constexpr VariantSet variant_bit(size_t variant) { return VariantSet{1} << variant; }

enum class AlarmCause : uint8_t {
    Divergence,
    MalformedRequest,
    Spinning,
    Sleeping,
    Death,  // Only the supervisor sees this one.
};

// The beginning of a request, enough for its arguments and its paths.
struct RequestExcerpt {
    RequestHeader header;
    std::array<char, 512> buffers;
    uint64_t word_at_difference;
};

struct Alarm {
    static constexpr size_t kHistoryLength = 8;
    static constexpr size_t kContextSize = 48;

    AlarmCause cause;
    VariantSet suspects;   // Those that differ from the first to ask, stall, or died.
    VariantSet witnesses;  // Those that asked for `expected`.
    int death_status;
    bool has_expected;
    RequestExcerpt expected, found;
    uint64_t position;  // Of the request, in the stream.
    uint32_t offset;    // Of the first byte that differs, in the request.

    // The bytes around the difference, from offset `context_start` of the request. They reach a report only on demand.
    uint32_t context_start, context_size;
    std::array<char, kContextSize> expected_context, found_context;

    std::array<uint16_t, kHistoryLength> history;  // The numbers of the calls before, oldest first.
    uint32_t history_size;
    std::array<char, 128> last_peer;    // A socket address.
    std::array<char, 256> target_path;  // What the call's first descriptor leads to.
    std::array<char, 256> program_path;
    std::array<uint64_t, kMaxVariants> registers_addresses;
};

}  // namespace mvee
