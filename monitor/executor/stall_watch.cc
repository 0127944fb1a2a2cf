#include "monitor/executor/stall_watch.h"

#include <algorithm>
#include <utility>

namespace mvee::executor {
namespace {

constexpr Duration kLookInterval = 250ms;

}  // namespace

bool StallWatch::note_sleep(Duration length) {
    unseen_sleep_ += length;
    return unseen_sleep_ >= kLookInterval;
}

std::optional<Stall> StallWatch::look(std::span<const pid_t> variants, VariantSet awaited) {
    const Duration slept = std::exchange(unseen_sleep_, {});
    std::optional<Duration> needed_by_waiter;
    for (size_t variant = 0; variant < variants.size(); ++variant) {
        Progress& progress = progress_[variant];
        const Duration now = variants[variant] == 0 ? Duration{} : read_clock(cpu_clock_of(variants[variant]));
        if (!has_looked_) progress.first = now;
        const bool is_awaited = (awaited & variant_bit(variant)) != 0;
        progress.idle = is_awaited && now == progress.latest ? progress.idle + slept : Duration{};
        progress.latest = now;
        if (!is_awaited) needed_by_waiter = std::max(needed_by_waiter.value_or(Duration{}), now - progress.first);
    }
    has_looked_ = true;

    for (size_t variant = 0; variant < variants.size(); ++variant) {
        const Progress& progress = progress_[variant];
        if ((awaited & variant_bit(variant)) == 0) continue;
        if (progress.idle >= limit_) return Stall{AlarmCause::Sleeping, variant_bit(variant)};
        // The same long computation can cost half as much again on a slower or a shared core.
        if (needed_by_waiter && progress.latest - progress.first > *needed_by_waiter * 3 / 2 + limit_) {
            return Stall{AlarmCause::Spinning, variant_bit(variant)};
        }
    }
    return std::nullopt;
}

}  // namespace mvee::executor
