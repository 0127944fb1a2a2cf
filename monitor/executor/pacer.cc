#include "monitor/executor/pacer.h"

#include <algorithm>

#include "monitor/protocol/waiting.h"

namespace mvee::executor {
namespace {

constexpr uint32_t kDozingDistance = 24;
constexpr Duration kBatchTime = 500us;

}  // namespace

Pacer::Pacer(const Channel& channel) : channel_(channel) { tell_variants(); }

void Pacer::tell_variants() const {
    for (size_t variant = 0; variant < channel_.variant_count(); ++variant) {
        const bool sleeps_at_once = are_resting_ || (are_dozing_ && variant > 0);
        channel_.ring(variant).yields_before_sleep.store(sleeps_at_once ? 0 : kYieldsBeforeSleep,
                                                         std::memory_order_relaxed);
    }
}

void Pacer::set_dozing(bool are_dozing) {
    if (std::exchange(are_dozing_, are_dozing) != are_dozing) tell_variants();
}

void Pacer::let_rest() {
    if (!std::exchange(are_resting_, true)) tell_variants();
}

void Pacer::note_request() {
    if (++requests_since_agreement_ == 4 * kDozingDistance) set_dozing(true);
}

void Pacer::note_agreement() {
    if (requests_since_agreement_ == 0) return;
    usual_distance_ =
        (3 * usual_distance_ + std::min(std::exchange(requests_since_agreement_, 0), 4 * kDozingDistance)) / 4;
    set_dozing(usual_distance_ >= kDozingDistance);
}

void Pacer::wake_after_reply() {
    if (std::exchange(are_resting_, false)) tell_variants();
    wake_sleeper(channel_.ring(0).variant_sleeps);
    if (are_dozing_) {
        const Duration now = read_clock();
        if (now - last_waking_ < kBatchTime) return;
        last_waking_ = now;
    }
    channel_.wake_variants();
}

}  // namespace mvee::executor
