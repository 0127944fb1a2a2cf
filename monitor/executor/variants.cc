#include "monitor/executor/variants.h"

#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>

#include "monitor/executor/process.h"
#include "monitor/executor/stall_watch.h"
#include "monitor/executor/supervisor_link.h"
#include "monitor/protocol/waiting.h"

namespace mvee::executor {
namespace {

constexpr uint32_t kYieldsBeforeSleep = 48;
constexpr Duration kLongestSleep = 250ms;
constexpr Duration kShortestSleep = 1ms;
constexpr Duration kLongestSleepAmongThreads = 16ms;

}  // namespace

Variants::Variants(size_t count, std::vector<Descriptor>& files) : channel_(count, files), comparator_(channel_) {
    channel_.log().yields_before_sleep = kYieldsBeforeSleep;
}

void Variants::poll() {
    if (!comparator_.poll()) raise(comparator_.describe_misbehaviour());
}

// `awaited()` names the variants that keep the executor waiting. `patience(slept)` is called before each sleep, and
// says how long that may last.
template <typename Awaited, typename Patience>
void Variants::wait(Awaited awaited, Patience patience) {
    if (awaited() == 0) return;
    VariantSet missing = 0;
    const auto is_over = [&] {
        poll();
        return (missing = awaited()) == 0;
    };
    const auto likeliest = [&] {
        const size_t leader = comparator_.leader();
        return (missing & variant_bit(leader)) != 0 ? leader : std::countr_zero(missing);
    };
    const auto is_elsewhere = [&] {
        const uint32_t core = current_core();
        channel_.log().executor_cpu.store(core, std::memory_order_relaxed);
        return channel_.ring(likeliest()).cpu.load(std::memory_order_relaxed) != core;
    };
    if (is_over() || wait_awake(is_over, is_elsewhere, channel_.log().yields_before_sleep)) return;

    StallWatch watch(process().settings.stall_limit);
    for (Duration slept{};;) {
        const size_t variant = likeliest();
        std::atomic<uint32_t>& sleeps = channel_.ring(variant).executor_sleeps;
        const Twin::Sleep sleep(sleeps);
        const Duration length = patience(slept);
        if (is_over()) return;
        if (likeliest() != variant) continue;
        // A variant can end a sleep early, again and again, so the time counts and not the number of sleeps.
        const Duration start = read_clock();
        const timespec timeout = to_timespec(length);
        raw_syscall(SYS_futex, &sleeps, FUTEX_WAIT, 1, &timeout);
        if (is_over()) return;
        const Duration passed = std::min(read_clock() - start, length);
        slept += passed;
        if (!watch.note_sleep(passed)) continue;
        if (const auto stall = watch.look(process_ids(), missing)) {
            raise(comparator_.describe(stall->cause, stall->variants));
        }
    }
}

template <typename Awaited>
void Variants::wait(Awaited awaited) {
    wait(awaited, [](Duration) { return kLongestSleep; });
}

VariantSet Variants::standing_still() const {
    if (pause_.reason() == PauseReason::None) return 0;
    return channel_.those([&](size_t variant) { return channel_.ring(variant).paused_for == pause_.word; });
}

void Variants::request_pause(PauseReason reason) {
    if (reason == pause_.reason()) return;
    pause_ = channel_.log().pause.load().next(reason);
    channel_.log().pause = pause_;
    channel_.wake_variants();
}

// Only variants that have made the same requests stand between the same two calls.
bool Variants::is_paused() {
    if (standing_still() != channel_.everyone()) return false;
    poll();
    return comparator_.is_drained();
}

std::optional<syscalls::RequestView> Variants::next_request(const std::function<PauseReason()>& wish) {
    wait([&] { return comparator_.laggards(is_borrowed_ ? 0 : Comparator::kWindow); });
    const auto awaited = [&]() -> VariantSet {
        if (!comparator_.is_drained()) request_pause(PauseReason::None);
        if (comparator_.has_request() || is_paused()) return 0;
        return pause_.reason() == PauseReason::None || standing_still() == channel_.everyone()
                   ? channel_.everyone()
                   : channel_.everyone() & ~standing_still();
    };
    wait(awaited, [&](Duration slept) {
        const PauseReason reason = wish();
        if (reason != PauseReason::None && comparator_.is_drained() && comparator_.laggards() == 0) {
            request_pause(reason);
            supervisor::tell(KickOrder{channel_.everyone() & ~standing_still()});
        }
        if (reason == PauseReason::Signal) return kShortestSleep;
        return process().takes_turns() ? std::clamp(slept / 4, kShortestSleep, kLongestSleepAmongThreads)
                                       : kLongestSleep;
    });

    if (!comparator_.has_request()) {
        log({EventType::Interrupt});
        publish();
        request_pause(PauseReason::None);
        if (is_borrowed_) channel_.log().reply_is_due = true;
        return std::nullopt;
    }
    auto request = syscalls::view_request(comparator_.take_request());
    if (!request) raise(comparator_.describe_last_as_malformed());
    if (is_borrowed_ || process().settings.is_strict) await_agreement();
    if (is_borrowed_) {
        channel_.log().requests_taken = comparator_.taken();
        channel_.log().reply_is_due = !request->has(kNoReply);
    }
    return request;
}

bool Variants::agree() {
    if (comparator_.laggards() != 0) poll();
    return comparator_.laggards() == 0;
}

void Variants::await_agreement() {
    wait([&] { return comparator_.laggards(); });
}

void Variants::await_room() {
    publish();
    const auto consumed = [&](size_t variant) { return std::min(channel_.ring(variant).log_consumed.load(), logged_); };
    // A variant that takes back what it has said about its reading only loses its own input.
    wait(
        [&] { return channel_.those([&](size_t variant) { return logged_ - consumed(variant) > kLogCapacity / 2; }); });
    room_end_ = logged_ + kLogCapacity;
    for (size_t variant = 0; variant < channel_.variant_count(); ++variant) {
        room_end_ = std::min(room_end_, std::max(consumed(variant) + kLogCapacity, logged_ + kLogCapacity / 2));
    }
}

void Variants::append(Bytes bytes) {
    while (!bytes.empty()) {
        if (logged_ == room_end_) await_room();
        const size_t step = std::min(bytes.size(), room_end_ - logged_);
        for_each_piece(channel_.log().bytes, logged_, step, [&](std::byte* piece, size_t size, size_t offset) {
            std::memcpy(piece, bytes.data() + offset, size);
        });
        logged_ += step;
        bytes = bytes.subspan(step);
    }
}

void Variants::log(Event event, Bytes payload) {
    constexpr uint64_t kZeros = 0;
    event.payload_size = payload.size();
    append(bytes_of(event));
    append(payload);
    append(bytes_of(kZeros).first(align_up(payload.size(), 8) - payload.size()));
    if (is_borrowed_ && event.type == EventType::Result) channel_.log().reply_is_due = false;
}

void Variants::publish() {
    channel_.log().written = logged_;
    channel_.wake_variants();
}

void Variants::prepare_to_lend() {
    channel_.log().borrowers = ++depth_;
    channel_.log().requests_taken = comparator_.taken();
    channel_.log().reply_is_due = true;
}

void Variants::give_back() {
    if (!is_borrowed_) return;
    channel_.log().borrowers = depth_ - 1;
    raw_syscall(SYS_futex, &channel_.log().borrowers, FUTEX_WAKE, INT_MAX);
}

bool Variants::take_back(pid_t borrower) {
    Log& shared = channel_.log();
    const auto is_alive = [&] {
        siginfo_t info{};
        return waitid(P_PID, borrower, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
    };
    const timespec interval = to_timespec(kLongestSleepAmongThreads);
    for (uint32_t seen = 0; borrower > 0 && (seen = shared.borrowers) >= depth_;) {
        if (raw_syscall(SYS_futex, &shared.borrowers, FUTEX_WAIT, seen, &interval) != 0 && !is_alive()) break;
    }
    shared.borrowers = --depth_;
    if (shared.written == logged_) return false;
    room_end_ = logged_ = shared.written;
    pause_ = shared.pause;
    request_pause(PauseReason::None);
    comparator_.resume_at(shared.requests_taken);
    // If the child was killed, its thread runs on until it asks for something.
    for (bool is_waiting = shared.reply_is_due; !is_waiting;) {
        const auto request = next_request([] { return PauseReason::Switch; });
        is_waiting = !request || !request->has(kNoReply);
    }
    await_agreement();
    return true;
}

std::span<const pid_t> Variants::process_ids() {
    if (process_ids_.empty()) {
        const Answer answer = supervisor::ask(IdentifyOrder{});
        process_ids_.assign(answer.variants.begin(), answer.variants.begin() + channel_.variant_count());
    }
    return process_ids_;
}

void Variants::raise(Alarm alarm) {
    process().descriptors.add_context(alarm);
    supervisor::tell(AlarmOrder{alarm});
    supervisor::await_end();
}

}  // namespace mvee::executor
