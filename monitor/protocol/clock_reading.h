// The first variant reads the common clocks itself. The executor holds each value between two readings of its own and
// passes it on to the others, so a hostile variant gains only what delaying a request would give it.
#pragma once

#include <ctime>

#include "monitor/protocol/request.h"

namespace mvee {

constexpr bool is_read_by_variant(int clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME_COARSE ||
           clock == CLOCK_MONOTONIC_COARSE;
}

// The other variants write this much of the request before they wait for the value, so a divergence shows at once.
inline constexpr size_t kClockQuestionSize = offsetof(RequestHeader, arguments) + sizeof(uint64_t);

}  // namespace mvee
