// Decides who waits awake. While agreement is seldom needed, the variants after the first only compete with it and with
// the executor for cores. They then sleep whenever they have caught up, and are woken in batches.
#pragma once

#include "monitor/base/clock.h"
#include "monitor/executor/channel.h"

namespace mvee::executor {

class Pacer {
public:
    static constexpr uint32_t kYieldsBeforeSleep = 48;

    explicit Pacer(const Channel& channel);

    bool lets_followers_doze() const { return are_dozing_; }

    void note_request();
    void note_agreement();
    void wake_after_reply();
    // Until the next reply, other processes of the program need the cores.
    void let_rest();

private:
    void set_dozing(bool are_dozing);
    void tell_variants() const;

    const Channel& channel_;
    uint32_t requests_since_agreement_ = 0;
    uint32_t usual_distance_ = 0;  // Between two agreements, in requests.
    bool are_dozing_ = false, are_resting_ = false;
    Duration last_waking_{};
};

}  // namespace mvee::executor
