#include "monitor/executor/clock_check.h"

#include "monitor/protocol/clock_reading.h"

namespace mvee::executor {

namespace {

// Reading two clocks takes a moment, which must not look like a step.
constexpr Duration kSmallestStep = 1us;

}  // namespace

void ClockCheck::note_reply() {
    for (const int clock : {CLOCK_MONOTONIC_COARSE, CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC, CLOCK_REALTIME}) {
        at_reply_[clock] = read_clock(clock);
    }
    floors_ = at_reply_;
}

bool ClockCheck::accept(uint64_t clock, Duration value) {
    if (clock >= floors_.size() || !is_read_by_variant(static_cast<int>(clock))) return false;
    const Duration now = read_clock(static_cast<clockid_t>(clock));
    if (value >= floors_[clock] && value <= now) {
        floors_[clock] = value;
        return true;
    }
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) return false;

    // The time of day can be set back. The reading is then from before that or from after it.
    const Duration real = read_clock(CLOCK_REALTIME);
    const Duration monotonic = read_clock(CLOCK_MONOTONIC);
    const bool was_set_back = real - monotonic < at_reply_[CLOCK_REALTIME] - at_reply_[CLOCK_MONOTONIC] - kSmallestStep;
    const Duration elapsed = monotonic - at_reply_[CLOCK_MONOTONIC_COARSE];
    return was_set_back && ((value >= at_reply_[clock] && value <= at_reply_[clock] + elapsed) ||
                            (value >= real - elapsed && value <= real));
}

}  // namespace mvee::executor
