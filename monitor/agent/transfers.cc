#include "monitor/agent/transfers.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <ctime>

#include "monitor/agent/address_masks.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/signals.h"

namespace mvee::agent {
namespace {

using namespace syscalls;

constexpr uint64_t kMaxTransfer = 0x7fff'f000;  // Linux's limit.
constexpr uint64_t kCurrentPosition = UINT64_MAX;

bool leaves_user_space(const iovec& part) {
    return part.iov_len > kUserSpaceEnd || to_word(part.iov_base) > kUserSpaceEnd - part.iov_len;
}

// The program's array of buffers.
class Vector {
public:
    // Returns the total size, or an error.
    long load(uint64_t address, uint64_t count) {
        if (count > parts_.size()) return -EINVAL;
        if (!load_bytes(parts_.data(), address, count * sizeof(iovec))) return -EFAULT;
        count_ = count;
        if (std::ranges::any_of(parts(), [](const iovec& part) { return part.iov_len > SSIZE_MAX; })) return -EINVAL;
        if (std::ranges::any_of(parts(), leaves_user_space)) return -EFAULT;
        uint64_t total = 0;
        for (const iovec& part : parts()) total += part.iov_len;
        return std::min(total, kMaxTransfer);
    }
    std::span<const iovec> parts() const { return {parts_.data(), count_}; }

private:
    std::array<iovec, IOV_MAX> parts_;
    size_t count_ = 0;
};

// `prepare(call, done)` adapts a piece to the number of bytes that went before it.
template <typename Preparer>
long in_pieces(const Call& whole, std::span<const iovec> parts, uint64_t total, Preparer prepare) {
    for (uint64_t done = 0;;) {
        const Scattered data{parts, done};
        const uint64_t size = std::min(total - done, kPieceSize);
        Call piece = whole;
        piece.with_data(&data).with(2, size);
        if (done + size < total) piece.with_flag(kMorePieces);
        prepare(piece, done);

        const long result = piece.ask();
        if (result < 0) return done == 0 ? result : done;
        done += result;
        if ((piece.result_flags() & kSendNextPiece) == 0 || signals::are_due()) return done;
    }
}

long load_message(uint64_t address, msghdr& header, Vector& vector) {
    if (!load_bytes(&header, address, sizeof header)) return -EFAULT;
    if (header.msg_name == nullptr) header.msg_namelen = 0;
    if (header.msg_namelen > INT_MAX) return -EINVAL;
    if (header.msg_iovlen > IOV_MAX) return -EMSGSIZE;
    return vector.load(to_word(header.msg_iov), header.msg_iovlen);
}

// `move(header, index)` sends or receives one message.
template <typename Mover>
long for_each_message(const Arguments& arguments, Mover move) {
    const uint32_t count = std::min<uint32_t>(arguments[2], IOV_MAX);
    for (uint32_t index = 0; index < count; ++index) {
        const uint64_t entry = arguments[1] + index * sizeof(mmsghdr);
        long result = move(entry, index);
        if (result >= 0 && !store<uint32_t>(entry + offsetof(mmsghdr, msg_len), result)) result = -EFAULT;
        if (result < 0) return index == 0 ? result : index;
        if (signals::are_due()) return index + 1;
    }
    return count;
}

}  // namespace

long transfer(const Row& row, const Arguments& arguments) {
    const auto advance = [&](Call& piece, uint64_t done) {
        if (row.has(kPositioned) && arguments[3] != kCurrentPosition) piece.with(3, arguments[3] + done);
    };
    Call call(row.number, arguments);
    const bool masks = process.masks_addresses && row.type == Class::Effect;
    const auto move = [&](std::span<const iovec> parts, uint64_t total) {
        const std::span masked = masks ? mask_addresses(arguments[0], parts) : std::span<std::byte>{};
        return masked.empty() ? in_pieces(call, parts, total, advance)
                              : call.with(1, masked.data()).with(2, total).ask();
    };
    if (row.has(kVectored)) {
        Vector vector;
        const long total = vector.load(arguments[1], static_cast<uint32_t>(arguments[2]));
        return total < 0 ? reject(row.number, -total) : move(vector.parts(), total);
    }
    const iovec buffer{reinterpret_cast<void*>(arguments[1]), arguments[2]};
    if (leaves_user_space(buffer)) return call.with(1, kWildBuffer).with(2, std::min(arguments[2], kPieceSize)).ask();
    if (buffer.iov_len <= kPieceSize && !masks) return call.ask();
    return move({&buffer, 1}, std::min(arguments[2], kMaxTransfer));
}

long send_file(const Arguments& arguments) {
    // The file's status brings an offer, and with it this call and those that follow need not wait.
    const auto file = static_cast<uint32_t>(arguments[1]);
    if (arguments[2] != 0 && offers.has_send_room(static_cast<uint32_t>(arguments[0])) && !offers.has(file)) {
        struct stat status{};
        Call(SYS_fstat, file, &status).ask_quietly();
    }
    return Call(SYS_sendfile, arguments).ask();
}

long get_random(uint64_t buffer, uint64_t size, uint64_t flags) {
    return transfer(rows_of(SYS_getrandom).front(), {flags, buffer, size});
}

long send_message(uint64_t fd, uint64_t header_address, uint64_t flags) {
    msghdr header;
    Vector vector;
    const long total = load_message(header_address, header, vector);
    if (total < 0) return reject(SYS_sendmsg, -total);
    if (header.msg_controllen > kPieceSize) return reject(SYS_sendmsg, ENOBUFS);
    const Call call(SYS_sendmsg, fd, 0, 0, flags, to_word(header.msg_name),
                    std::min<size_t>(header.msg_namelen, sizeof(sockaddr_storage)),
                    header.msg_controllen == 0 ? 0 : to_word(header.msg_control), header.msg_controllen);
    return in_pieces(call, vector.parts(), total, [](Call& piece, uint64_t done) {
        if (done > 0) piece.with(6, 0).with(7, 0);
    });
}

long receive_message(uint64_t fd, uint64_t header_address, uint64_t flags) {
    msghdr header;
    Vector vector;
    const long total = load_message(header_address, header, vector);
    if (total < 0) return reject(SYS_recvmsg, -total);
    uint32_t name_length = header.msg_namelen;
    ControlLength control{static_cast<uint32_t>(std::min(header.msg_controllen, kPieceSize)), 0};
    const Call call(SYS_recvmsg, fd, 0, 0, flags, to_word(header.msg_name), &name_length, to_word(header.msg_control),
                    &control);
    // Only the first piece brings a sender and control messages.
    uint32_t no_name = 0;
    ControlLength no_control{};
    const long result = in_pieces(call, vector.parts(), total, [&](Call& piece, uint64_t done) {
        if (done > 0) piece.with(4, 0).with(5, &no_name).with(6, 0).with(7, &no_control);
    });
    if (result < 0) return result;
    const bool stored =
        (header.msg_name == nullptr || store(header_address + offsetof(msghdr, msg_namelen), name_length)) &&
        store<size_t>(header_address + offsetof(msghdr, msg_controllen), control.length) &&
        store(header_address + offsetof(msghdr, msg_flags), control.message_flags);
    return stored ? result : -EFAULT;
}

long send_messages(const Arguments& arguments) {
    return for_each_message(
        arguments, [&](uint64_t header, uint32_t) { return send_message(arguments[0], header, arguments[3]); });
}

// As on Linux, the time-out is looked at only when a message has come.
long receive_messages(const Arguments& arguments) {
    constexpr long kSecond = 1'000'000'000;
    const auto now = [] {
        timespec time{};
        Call(SYS_clock_gettime, CLOCK_MONOTONIC, &time).ask_quietly();
        return time.tv_sec * kSecond + time.tv_nsec;
    };
    long deadline = 0;
    if (arguments[4] != 0) {
        const auto timeout = load<timespec>(arguments[4]);
        if (!timeout) return reject(SYS_recvmmsg, EFAULT);
        if (timeout->tv_sec < 0 || timeout->tv_nsec < 0 || timeout->tv_nsec >= kSecond) {
            return reject(SYS_recvmmsg, EINVAL);
        }
        deadline = now() + std::min<long>(timeout->tv_sec, INT_MAX) * kSecond + timeout->tv_nsec;
    }
    const uint64_t flags = arguments[3] & ~uint64_t{MSG_WAITFORONE};
    const uint64_t later_flags = flags == arguments[3] ? flags : flags | MSG_DONTWAIT;
    long left = 1;
    return for_each_message(arguments, [&](uint64_t header, uint32_t index) -> long {
        if (left == 0) return -EAGAIN;
        const long result = receive_message(arguments[0], header, index == 0 ? flags : later_flags);
        if (result >= 0 && deadline != 0) {
            left = std::max(deadline - now(), 0L);
            store(arguments[4], timespec{left / kSecond, left % kSecond});
        }
        return result;
    });
}

}  // namespace mvee::agent
