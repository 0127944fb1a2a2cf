#include "monitor/agent/channel.h"

#include "monitor/agent/process.h"
#include "monitor/protocol/waiting.h"

namespace mvee::agent {
namespace {

constinit AwakeWaiter<[] { return read_nanoseconds(CLOCK_MONOTONIC); }> waiter;

template <typename T>
T* map_and_close(int fd, int protection) {
    const uint64_t address = must(raw_syscall(SYS_mmap, 0, sizeof(T), protection, MAP_SHARED, fd));
    raw_syscall(SYS_madvise, address, sizeof(T), MADV_DONTFORK);
    raw_syscall(SYS_close, fd);
    return reinterpret_cast<T*>(address);
}

}  // namespace

void Channel::attach(int ring_fd, int log_fd) {
    *this = {};
    ring_ = map_and_close<RequestRing>(ring_fd, PROT_READ | PROT_WRITE);
    log_ = map_and_close<Log>(log_fd, PROT_READ);
}

void Channel::alert_executor() {
    ring_->log_consumed.store(consumed_, std::memory_order_release);
    ring_->written.store(written_);
    wake_sleeper(ring_->executor_sleeps);
}

template <typename Ready>
void Channel::wait_until(Ready ready) {
    if (ready()) return;
    alert_executor();
    const auto executor_is_elsewhere = [&] { return compare_cores(ring_->cpu, log_->executor_cpu); };
    const auto yields = [&] { return ring_->yields_before_sleep.load(std::memory_order_relaxed); };
    while (!waiter.wait(ready, executor_is_elsewhere, yields)) {
        ring_->variant_sleeps.store(1);
        if (!ready()) raw_syscall(SYS_futex, &ring_->variant_sleeps, FUTEX_WAIT, 1);
        ring_->variant_sleeps.store(0, std::memory_order_relaxed);
    }
}

size_t Channel::await_room() {
    if (written_ == room_end_) {
        wait_until([&] { return (room_end_ = ring_->released.load() + kRingCapacity) != written_; });
    }
    return room_end_ - written_;
}

size_t Channel::await_bytes() {
    if (consumed_ == bytes_end_) wait_until([&] { return (bytes_end_ = log_->written.load()) != consumed_; });
    return bytes_end_ - consumed_;
}

bool Channel::stand_still(PauseRequest request) {
    while (process.clock_role == ClockRole::Reads && has_bytes() && next_event() == EventType::Clock)
        skip(sizeof(Event));
    if (has_bytes()) return false;
    ring_->paused_for.store(request.word);
    wait_until([&] { return pause_request().word != request.word || has_bytes(); });
    if (!has_bytes() || next_event() != EventType::Interrupt) return false;
    skip(sizeof(Event));
    return true;
}

void Channel::announce_registers(const void* registers) {
    ring_->registers_address.store(to_word(registers), std::memory_order_relaxed);
}

}  // namespace mvee::agent
