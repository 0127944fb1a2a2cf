// Decides when a wait for variants has lasted too long. It counts CPU time and its own sleeps, never the wall clock,
// so neither a busy machine nor a stopped job looks like a stall.
#pragma once

#include <optional>
#include <span>

#include "monitor/base/clock.h"
#include "monitor/protocol/alarm.h"

namespace mvee::executor {

struct Stall {
    AlarmCause cause;
    VariantSet variants;
};

class StallWatch {
public:
    explicit StallWatch(Duration limit) : limit_(limit) {}

    // Returns true when it is time to look.
    bool note_sleep(Duration length);

    // `awaited` are those that should be running. The others wait for them.
    std::optional<Stall> look(std::span<const pid_t> variants, VariantSet awaited);

private:
    struct Progress {
        Duration first, latest;  // Readings of its CPU clock.
        Duration idle;
    };

    Duration limit_;
    Duration unseen_sleep_{};
    bool has_looked_ = false;
    std::array<Progress, kMaxVariants> progress_{};
};

}  // namespace mvee::executor
