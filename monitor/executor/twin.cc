#include "monitor/executor/twin.h"

#include "monitor/executor/dispatch.h"
#include "monitor/executor/process.h"
#include "monitor/executor/supervisor_link.h"
#include "monitor/executor/trace.h"
#include "monitor/x86_64/executor/blocking_call.h"

namespace mvee::executor {
namespace {

using namespace syscalls;

// How long a thread that keeps making calls may keep another waiting.
constexpr Duration kTurnLength = 500us;

constexpr Duration kRecordingInterval = 50ms;

thread_local Twin* current_twin;

// A process that is killed should leave little of its log unsaved.
bool record_is_stale() {
    static Duration last_time;
    if (!supervisor::is_recording() || read_clock() - last_time < kRecordingInterval) return false;
    last_time = read_clock();
    return true;
}

}  // namespace

Twin::Sleep::Sleep(std::atomic<uint32_t>& word) : word_(word) {
    word = 1;
    current().signals.note_sleep(&word);
}

Twin::Sleep::~Sleep() {
    current().signals.note_sleep(nullptr);
    word_.store(0, std::memory_order_relaxed);
}

Twin::Twin(SignalSet mask) : id_(gettid()) {
    current_twin = this;
    signals.attach(mask);
}

Twin& Twin::current() { return *current_twin; }

void Twin::serve() {
    const std::function<PauseReason()> wish = [this] {
        if (signals.has_caught()) return PauseReason::Signal;
        return process().baton.is_wanted() ? PauseReason::Switch : PauseReason::None;
    };
    while (!is_retired_) {
        if (const auto request = process().variants->next_request(wish); !request) {
            serve_pause();
        } else if (request->row->type == Class::Own) {
            take_note(*request);
            if (process().settings.traces) trace(id_, excerpt_of(*request), std::nullopt);
            process().variants->announce_news(signals.has_caught() || turn_is_over());
        } else if (!process().offering.settle_claim(*request)) {
            serve_request(*request);
        }
    }
}

void Twin::serve_pause() {
    if (!signals.has_caught()) let_others_run();
    if (!is_retired_) reply(0);
}

bool Twin::turn_is_over() {
    if (!process().baton.is_wanted()) return false;
    const Duration now = read_clock();
    if (wanted_since_ == Duration{}) wanted_since_ = now;
    return now - wanted_since_ >= kTurnLength;
}

void Twin::serve_request(const RequestView& request) {
    Process& self = process();
    const Row& row = *request.row;
    const bool is_quiet = request.has(kQuiet);
    const std::optional<RequestExcerpt> traced =
        self.settings.traces ? std::optional(excerpt_of(request)) : std::nullopt;
    if (traced && (row.number == SYS_exit_group || row.number == SYS_exit)) trace(id_, *traced, std::nullopt);
    if (row.has(kBeforeSignals) && !is_quiet &&
        (signals.has_caught() || (row.number != SYS_exit_group && turn_is_over()))) {
        self.variants->await_agreement();
        if (!signals.has_caught()) let_others_run();
        if (!is_retired_) reply(kRestartCall);
        return;
    }
    // The agent must be done with these calls before another thread sees their outcome.
    const bool may_switch = !is_quiet && !row.has(kBeforeSignals) && row.number != kFault;
    const bool blocks = may_switch && may_block(request);
    const bool yields = may_switch && self.takes_turns() && (row.number == SYS_sched_yield || turn_is_over());
    const bool is_overtaken = (blocks || yields) && self.twins.size() > 1;

    Call call(request, is_overtaken ? scratch_ : self.scratch, is_overtaken);
    call.may_block = blocks;
    self.offering.withdraw_before(call);
    const pid_t caller = id_;
    const long result = perform(*this, call);
    if (traced && row.number != SYS_exit && id_ == caller)
        trace(id_, *traced, result == kNoResult ? std::nullopt : std::optional(result));
    if (result == kNoResult) return;
    if (yields && !blocks) let_others_run();
    if (is_retired_) return;

    take_stage();
    call.log_outputs(*self.variants, result);
    self.offering.offer_after(call, result);
    // A signal that came with the reply to rt_sigaction would meet the old action.
    if (signals.has_caught() && !is_quiet && row.number != SYS_rt_sigaction) {
        signals.deliver_caught(*self.variants, result == -EINTR ? mask_of(call) : std::nullopt);
    }
    if (is_quiet && (signals.has_caught() || turn_is_over())) call.result_flags |= kCheckpointIsDue;
    finish(result, call.result_flags);
}

void Twin::take_stage() {
    if (std::exchange(process().running_thread, id_) == id_) return;
    process().variants->log({.type = EventType::Switch, .value = id_});
}

void Twin::finish(long result, uint8_t flags) {
    process().clock_check.note_reply();
    process().variants->announce_news(false);
    process().variants->log({.type = EventType::Result, .detail = flags, .value = result});
    process().variants->publish();
}

void Twin::reply(long result) {
    take_stage();
    signals.deliver_caught(*process().variants, std::nullopt);
    finish(result, 0);
}

long Twin::run(const Call& call, long number, const Arguments& arguments) {
    if (!call.may_block) {
        return raw_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    }
    // Nobody looks at the variants while the call blocks, and another process may change the memory that they share.
    process().variants->await_agreement();
    if (process().shares_baton || record_is_stale()) process().variants->record_log();
    if ((process().shares_baton && process().baton.is_wanted()) || number == SYS_wait4 || number == SYS_waitid)
        process().variants->let_rest();
    process().baton.release(id_);
    const long result = signals.call_blocking(number, arguments);
    process().baton.acquire(id_);
    wanted_since_ = {};
    return result;
}

void Twin::let_others_run() {
    wanted_since_ = {};
    if (!process().baton.is_wanted()) return;
    if (process().shares_baton) {
        process().variants->await_agreement();
        process().variants->record_log();
        process().variants->let_rest();
    }
    process().baton.release(id_);
    process().baton.acquire(id_);
}

void Twin::retire() {
    is_retired_ = true;
    if (this != current_twin) signals.cancel(id_);
}

void Twin::revive() {
    is_retired_ = false;
    signals.resume();
}

void Twin::become_only_twin() {
    Process& self = process();
    self.id = id_ = getpid();
    self.twins = {this};
    self.main_twin = this;
    signals.forget_caught();
}

}  // namespace mvee::executor
