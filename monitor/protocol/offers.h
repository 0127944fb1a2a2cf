// Answers that the executor gives in advance, so that a variant can make the call without waiting. It still writes the
// request, and the executor checks it against its own copy of this table. Only events in the log and requests in the
// ring change the table, so all copies are equal at the same request.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "monitor/protocol/request.h"

namespace mvee {

// The payload of an event. The input follows it: what waits in a socket, or the status of a file.
struct Offer {
    int32_t fd;
    uint32_t input_size;
    uint32_t send_room;
    bool is_drained;  // Nothing followed the input.
    bool is_file;     // A regular file that is open only for reading.
    uint16_t unused;
    uint64_t file_size;
};

enum class Withdrawal : uint8_t { Descriptor, Files, Everything };

class Offers {
public:
    static constexpr size_t kSlotCount = 256;
    static constexpr size_t kMaxInput = 2 * kKiB;
    // What a send may cost the socket's buffer beyond its bytes.
    static constexpr uint32_t kSendOverhead = kKiB;

    static constexpr std::array kCalls{SYS_read,    SYS_readv,    SYS_recvfrom,   SYS_write, SYS_writev,     SYS_sendto,
                                       SYS_sendmsg, SYS_sendfile, SYS_setsockopt, SYS_fstat, SYS_newfstatat, SYS_close};

    struct Claim {
        long result;
        size_t input_offset = 0;
    };

    static constexpr size_t slot_of(uint64_t fd) { return fd % kSlotCount; }

    void add(const Offer& offer) {
        slots_[slot_of(offer.fd)] = {offer, 0, offer.is_file ? file_generation_ : socket_generation_, true};
        if (offer.is_file) status_is_fresh_for_ = offer.fd;
    }

    void withdraw(Withdrawal what, int fd) {
        if (Slot* slot = what == Withdrawal::Descriptor ? find(fd) : nullptr) slot->is_used = false;
        if (what != Withdrawal::Descriptor) ++file_generation_;
        if (what == Withdrawal::Everything) ++socket_generation_;
    }

    bool has(uint64_t fd) { return find(fd) != nullptr; }
    bool has_send_room(uint64_t fd) { return has(fd) && find(fd)->offer.send_room > 0; }

    // For every request that Linux's calls lead to. `word` is the start of the buffer that word_argument() names.
    std::optional<Claim> claim(const RequestHeader& request, uint64_t word) {
        const std::array<uint64_t, kMaxArguments>& argument = request.arguments;
        const bool status_is_fresh = std::exchange(status_is_fresh_for_, std::nullopt) == argument[0];
        Slot* slot = find(argument[0]);
        if (slot == nullptr || (request.flags & kMorePieces) != 0) return std::nullopt;
        const bool is_whole = argument[2] > 0 && argument[2] < kPieceSize && argument[1] == argument[2] + 1;
        const bool is_plain = argument[4] == kNullBuffer && argument[6] == kNullBuffer;
        constexpr uint64_t kWholeStatus = sizeof(struct stat) + 1;

        switch (request.number) {
            case SYS_recvfrom:
                if (!is_plain || argument[5] != kNullBuffer || (argument[3] & ~MSG_DONTWAIT) != 0) return std::nullopt;
                [[fallthrough]];
            case SYS_read:
            case SYS_readv: return is_whole && !slot->offer.is_file ? take_input(*slot, argument[2]) : std::nullopt;
            case SYS_sendto:
            case SYS_sendmsg:
                if (!is_plain || (argument[3] & ~(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)) != 0) return std::nullopt;
                [[fallthrough]];
            case SYS_write:
            case SYS_writev: return is_whole ? take_room(*slot, argument[2]) : std::nullopt;
            case SYS_sendfile:
                return argument[2] == sizeof word + 1 && has_range(argument[1], word, argument[3])
                           ? take_room(*slot, argument[3])
                           : std::nullopt;
            case SYS_setsockopt:
                return argument[1] == IPPROTO_TCP && (argument[2] == TCP_CORK || argument[2] == TCP_NODELAY) &&
                               argument[3] == sizeof(int) + 1 && argument[4] == sizeof(int)
                           ? take_room(*slot, 0)
                           : std::nullopt;
            case SYS_fstat: return succeed_if(status_is_fresh && argument[1] == kWholeStatus);
            case SYS_newfstatat:
                return succeed_if(status_is_fresh && argument[1] == 2 && word == 0 && argument[2] == kWholeStatus &&
                                  argument[3] == AT_EMPTY_PATH);
            case SYS_close: slot->is_used = !slot->offer.is_file; return succeed_if(slot->offer.is_file);
            default: return std::nullopt;
        }
    }

    static constexpr std::optional<size_t> word_argument(uint16_t number) {
        if (number == SYS_sendfile) return 2;
        return number == SYS_newfstatat ? std::optional<size_t>(1) : std::nullopt;
    }

private:
    struct Slot {
        Offer offer;
        uint32_t input_taken;
        uint64_t generation;
        bool is_used;
    };

    Slot* find(uint64_t fd) {
        Slot& slot = slots_[slot_of(fd)];
        const uint64_t generation = slot.offer.is_file ? file_generation_ : socket_generation_;
        return slot.is_used && static_cast<uint64_t>(slot.offer.fd) == fd && slot.generation == generation ? &slot
                                                                                                           : nullptr;
    }

    bool has_range(uint64_t fd, uint64_t offset, uint64_t size) {
        const Slot* file = find(fd);
        return file != nullptr && size > 0 && offset <= file->offer.file_size && size <= file->offer.file_size - offset;
    }

    static std::optional<Claim> succeed_if(bool condition) {
        return condition ? std::optional(Claim{0}) : std::nullopt;
    }

    static std::optional<Claim> take_input(Slot& slot, uint64_t wanted) {
        const uint32_t size = std::min<uint64_t>(wanted, slot.offer.input_size - slot.input_taken);
        if (size > 0) return Claim{size, std::exchange(slot.input_taken, slot.input_taken + size)};
        return std::exchange(slot.offer.is_drained, false) ? std::optional(Claim{-EAGAIN}) : std::nullopt;
    }

    static std::optional<Claim> take_room(Slot& slot, uint64_t size) {
        if (slot.offer.send_room < kSendOverhead || size > slot.offer.send_room - kSendOverhead) return std::nullopt;
        slot.offer.send_room -= size + kSendOverhead;
        return Claim{static_cast<long>(size)};
    }

    std::array<Slot, kSlotCount> slots_{};
    uint64_t socket_generation_ = 0, file_generation_ = 0;
    std::optional<uint64_t> status_is_fresh_for_;
};

}  // namespace mvee
