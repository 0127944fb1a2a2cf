#include "monitor/executor/variants.h"

#include <sys/wait.h>
#include <xxhash.h>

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

constexpr Duration kLongestSleep = 250ms;
constexpr Duration kShortestSleep = 1ms;
constexpr Duration kLongestSleepAmongThreads = 16ms;

AwakeWaiter<[] { return read_clock().count(); }> waiter;

}  // namespace

Variants::Variants(size_t count, std::vector<Descriptor>& files, uint64_t channel)
    : number_(channel), channel_(count, files), comparator_(channel_), pacer_(channel_) {}

void Variants::start(StartOrder order, std::span<const Descriptor> channel_files, std::span<const int> program_files) {
    order.channel = number_;
    std::vector<int> descriptors;
    std::ranges::transform(channel_files, std::back_inserter(descriptors), &Descriptor::get);
    std::ranges::copy(program_files, std::back_inserter(descriptors));
    supervisor::tell(order, descriptors);
    supervisor::record(log::RecordKind::Start, number_, bytes_of(order), {}, program_files);
}

void Variants::lend_file(int fd, bool may_hold_code) {
    await_agreement();
    const LendOrder order{may_hold_code};
    supervisor::tell(order, std::array{fd});
    record(log::RecordKind::Lend, bytes_of(order), std::array{fd});
}

void Variants::poll() {
    if (!comparator_.poll()) raise(comparator_.describe_misbehaviour());
    if (!held_sends_.empty()) held_sends_.release(comparator_.agreed());
}

void Variants::announce_news(bool has_news) {
    std::atomic<bool>& flag = channel_.log().has_news;
    if (flag.load(std::memory_order_relaxed) != has_news) flag.store(has_news, std::memory_order_relaxed);
}

// `awaited()` names the variants that keep the executor waiting. `patience(slept)` is called before each sleep, and
// says how long that may last.
template <typename Awaited, typename Patience>
void Variants::wait(Awaited awaited, Patience patience) {
    if (awaited() == 0) return;
    if (channel_.log().written.load(std::memory_order_relaxed) != logged_) publish();
    VariantSet missing = 0;
    const auto is_over = [&] {
        poll();
        return (missing = awaited()) == 0;
    };
    const auto likeliest = [&] {
        const size_t leader = pacer_.lets_followers_doze() ? 0 : comparator_.leader();
        return (missing & variant_bit(leader)) != 0 ? leader : std::countr_zero(missing);
    };
    const auto is_elsewhere = [&] {
        return compare_cores(channel_.log().executor_cpu, channel_.ring(likeliest()).cpu);
    };
    if (is_over()) return;
    if ((missing & variant_bit(0)) == 0) channel_.wake_variants();
    if (waiter.wait(is_over, is_elsewhere, [] { return Pacer::kYieldsBeforeSleep; })) return;
    channel_.wake_variants();

    StallWatch watch(process().settings.policy.stall_limit);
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
    bool is_sleepy = false;
    const auto awaited = [&]() -> VariantSet {
        if (!comparator_.is_drained()) request_pause(PauseReason::None);
        if (comparator_.has_request() || is_paused()) return 0;
        if (is_sleepy && !held_sends_.empty() && comparator_.laggards() != 0) return comparator_.laggards();
        if (comparator_.awaits_clock()) return variant_bit(0);
        return pause_.reason() == PauseReason::None || standing_still() == channel_.everyone()
                   ? channel_.everyone()
                   : channel_.everyone() & ~standing_still();
    };
    wait(awaited, [&](Duration slept) {
        is_sleepy = true;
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
        record(log::RecordKind::Pause, bytes_of(pause_.reason()));
        if (room_end_ - logged_ < sizeof(Event)) await_room();
        append(bytes_of(Event{EventType::Interrupt}));
        // A replay writes this event itself, when its variants stand still.
        channel_.log().recorded = logged_;
        publish();
        request_pause(PauseReason::None);
        if (is_borrowed_) channel_.log().reply_is_due = true;
        return std::nullopt;
    }
    pacer_.note_request();
    const Bytes bytes = comparator_.take_request();
    if (process().settings.keeps_digest)
        channel_.log().requests_digest += XXH3_64bits_withSeed(bytes.data(), bytes.size(), comparator_.taken());
    auto request = syscalls::view_request(bytes);
    if (!request) reject_last_request();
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
    pacer_.note_agreement();
    wait([&] { return comparator_.laggards(); });
    if (!held_sends_.empty()) held_sends_.release(comparator_.taken());
}

void Variants::await_room() {
    publish();
    channel_.wake_variants();
    record_log({});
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
    // A replay takes requests only at milestones, and its variants must not wait for that behind a full log.
    if (payload.size() >= log::kMaxChunkSize) record_log();

    append(bytes_of(event));
    append(payload);
    append(bytes_of(kZeros).first(align_up(payload.size(), 8) - payload.size()));
    if (logged_ - channel_.log().recorded >= log::kMaxChunkSize * 3 / 4) record_log();
    if (is_borrowed_ && event.type == EventType::Result) channel_.log().reply_is_due = false;
}

void Variants::publish() {
    channel_.log().written = logged_;
    pacer_.wake_after_reply();
}

bool Variants::show_different_numbers() const {
    return channel_.those([&](size_t variant) {
        return channel_.ring(variant).shown_number != channel_.ring(0).shown_number;
    }) != 0;
}

void Variants::record_log() { record_log(milestone()); }

void Variants::record_log(log::Milestone milestone) {
    if (!supervisor::is_recording()) return;
    Log& shared = channel_.log();
    do {
        const size_t start = shared.recorded % kLogCapacity;
        const size_t size = std::min({logged_ - shared.recorded, log::kMaxChunkSize, kLogCapacity - start});
        const log::Milestone reached = shared.recorded + size == logged_ ? milestone : log::Milestone{};
        supervisor::record(log::RecordKind::Log, number_, bytes_of(reached), {&shared.bytes[start], size});
        shared.recorded += size;
    } while (shared.recorded != logged_);
}

void Variants::record(log::RecordKind kind, Bytes payload, std::span<const int> files) {
    record_log();
    supervisor::record(kind, number_, payload, {}, files);
}

void Variants::prepare_to_lend() {
    publish();
    channel_.log().borrowers = ++depth_;
    channel_.log().requests_taken = comparator_.taken();
    channel_.log().reply_is_due = true;
}

void Variants::give_back() {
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
    // Just after a fork, some may not exist yet.
    if (process_ids_.empty() || std::ranges::count(process_ids_, 0) != 0) {
        const Answer answer = supervisor::ask(IdentifyOrder{});
        process_ids_.assign(answer.variants.begin(), answer.variants.begin() + channel_.variant_count());
    }
    return process_ids_;
}

void Variants::raise(Alarm alarm) {
    record_log();
    process().descriptors.add_context(alarm);
    process().program.path.copy(alarm.program_path.data(), alarm.program_path.size() - 1);
    supervisor::tell(AlarmOrder{alarm});
    supervisor::await_end();
}

}  // namespace mvee::executor
