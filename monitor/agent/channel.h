// The variant's end of its request ring and of the log.
#pragma once

#include <algorithm>
#include <cstring>

#include "monitor/protocol/channel.h"
#include "monitor/protocol/event.h"

namespace mvee::agent {

class Channel {
public:
    // Closes both descriptors. A child of fork inherits neither mapping.
    void attach(int ring_fd, int log_fd);

    // Calls `fill(piece, size, offset)` until `size` bytes are in the ring.
    template <typename Filler>
    void write_with(size_t size, Filler fill) {
        for (size_t done = 0; done < size;) {
            const size_t step = std::min(size - done, await_room());
            for_each_piece(ring_->bytes, written_, step,
                           [&](std::byte* piece, size_t length, size_t offset) { fill(piece, length, done + offset); });
            written_ += step;
            done += step;
        }
    }
    void write(const void* bytes, size_t size) {
        write_with(size, [&](std::byte* piece, size_t length, size_t offset) {
            std::memcpy(piece, static_cast<const std::byte*>(bytes) + offset, length);
        });
    }
    void publish() { ring_->written.store(written_, std::memory_order_release); }
    uint64_t position() const { return written_; }

    // Calls `take(piece, size, offset)` on the next `size` bytes of the log.
    template <typename Taker>
    void read_with(size_t size, Taker take) {
        for (size_t done = 0; done < size;) {
            const size_t step = std::min(size - done, await_bytes());
            for_each_piece(log_->bytes, consumed_, step, [&](const std::byte* piece, size_t length, size_t offset) {
                take(piece, length, done + offset);
            });
            consumed_ += step;
            done += step;
        }
    }
    void read(void* bytes, size_t size) {
        read_with(size, [&](const std::byte* piece, size_t length, size_t offset) {
            std::memcpy(static_cast<std::byte*>(bytes) + offset, piece, length);
        });
    }
    void skip(size_t size) {
        read_with(size, [](const std::byte*, size_t, size_t) {});
    }

    // Lets the executor know of all that was written and read.
    void alert_executor();

    bool executor_has_news() const { return log_->has_news.load(std::memory_order_relaxed); }
    PauseRequest pause_request() const { return log_->pause.load(); }
    // Stands still until the executor interrupts all variants (true), or changes its mind.
    bool stand_still(PauseRequest request);

    void show_number(uint64_t number) { ring_->shown_number = number; }
    CallCounts& call_counts() { return ring_->call_counts; }
    void announce_registers(const void* registers);

private:
    size_t await_room();
    size_t await_bytes();
    EventType next_event() const { return static_cast<EventType>(log_->bytes[consumed_ % kLogCapacity]); }
    bool has_bytes() const { return log_->written.load() != consumed_; }
    template <typename Ready>
    void wait_until(Ready ready);

    RequestRing* ring_;
    const Log* log_;
    uint64_t written_, room_end_;
    uint64_t consumed_, bytes_end_;
};

inline Channel channel;

}  // namespace mvee::agent
