// Checks the clock readings of the first variant.
#pragma once

#include <array>

#include "monitor/base/clock.h"

namespace mvee::executor {

class ClockCheck {
public:
    // Whatever the variant reads after this reply cannot be earlier.
    void note_reply();
    bool accept(uint64_t clock, Duration value);

private:
    // Indexed by clock. Floors rise with each accepted reading.
    using Readings = std::array<Duration, CLOCK_MONOTONIC_COARSE + 1>;
    Readings at_reply_{}, floors_{};
};

}  // namespace mvee::executor
