#include "monitor/executor/offering.h"

#include <linux/sock_diag.h>
#include <sys/epoll.h>

#include "monitor/base/files.h"
#include "monitor/executor/process.h"

namespace mvee::executor {
namespace {

using namespace syscalls;

// Bounds what one socket can add to the window.
constexpr uint32_t kMaxSendRoom = 96 * kKiB;
constexpr size_t kPayloadSize = sizeof(Offer) + Offers::kMaxInput;

bool is_connected_tcp(int fd, Connection& connection) {
    if (connection.protocol == Connection::Unexamined) {
        int protocol = 0, listens = 0;
        socklen_t size = sizeof(int);
        getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size);
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
        connection.protocol = protocol == IPPROTO_TCP && listens == 0 ? Connection::Tcp : Connection::Other;
    }
    return connection.protocol == Connection::Tcp;
}

// With such a limit a send can be short although the buffer has room.
bool host_limits_unsent_bytes() {
    static const std::string limit = read_file("/proc/sys/net/ipv4/tcp_notsent_lowat");
    return !limit.empty() && limit != "4294967295\n" && limit != "-1\n";
}

uint32_t measure_send_room(int fd) {
    std::array<uint32_t, SK_MEMINFO_VARS> memory{};
    socklen_t size = sizeof memory;
    getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
    const uint32_t buffer = memory[SK_MEMINFO_SNDBUF];
    return (buffer - std::min(buffer, memory[SK_MEMINFO_WMEM_QUEUED])) / 2;
}

// Options after which a socket no longer reads or sends in the way that offers assume.
bool changes_stream(int level, int name) {
    if (level == SOL_SOCKET) return name == SO_RCVLOWAT || name == SO_PEEK_OFF || name == SO_OOBINLINE;
    return level == IPPROTO_TCP && (name == TCP_NOTSENT_LOWAT || name == TCP_ULP || name == TCP_REPAIR);
}

bool denies_offered_calls(const policy::Policy& policy) {
    static const bool denies =
        std::ranges::any_of(Offers::kCalls, [&](int number) { return policy.denied_calls[number]; });
    return denies;
}

// A call that touches nothing but its first argument, or nothing that is open at all.
bool is_local(const Call& call) {
    const uint16_t number = call.row.number;
    if (number == SYS_open || number == SYS_openat) return true;
    if (call.may_block) return false;
    return call.row.type == Class::Input || (call.row.has(kTransfers) && number != SYS_sendmsg) ||
           number == SYS_close || number == SYS_setsockopt || number == SYS_sendfile || number == SYS_shutdown;
}

}  // namespace

bool Offering::settle_claim(const RequestView& request) {
    Process& self = process();
    const RequestHeader& header = request.header;
    uint64_t word = 0;
    if (const auto index = Offers::word_argument(header.number); index && !request.inputs[*index].empty()) {
        std::memcpy(&word, request.inputs[*index].data(), std::min(request.inputs[*index].size(), sizeof word));
    }
    const auto claim = offers_.claim(header, word);
    if (claim.has_value() != request.has(kNoReply)) self.variants->reject_last_request();
    if (!claim) return false;

    const int fd = static_cast<int>(header.arguments[0]);
    if (header.number == SYS_close) {
        self.descriptors.close(fd);
    } else if (request.row->type == Class::Effect) {
        self.variants->hold(request);
        if (Connection* connection = self.descriptors.connection(fd)) {
            connection->send_room -= std::min<uint32_t>(connection->send_room, claim->result + Offers::kSendOverhead);
        }
    } else if (claim->result > 0) {
        // The offer had only looked at these bytes.
        raw_syscall(SYS_recvfrom, fd, 0, claim->result, MSG_TRUNC);
        self.descriptors.note_input_from(fd);
    }
    return true;
}

void Offering::withdraw(Withdrawal what, int fd) {
    offers_.withdraw(what, fd);
    process().variants->log({.type = EventType::Withdraw, .detail = static_cast<uint8_t>(what), .value = fd});
    if (what != Withdrawal::Descriptor) has_file_offers_ = false;
    if (what == Withdrawal::Everything) has_socket_offers_ = false;
}

void Offering::withdraw_before(const Call& call) {
    const uint16_t number = call.row.number;
    const bool only_opens =
        (number == SYS_open || number == SYS_openat) && (call.integer(number == SYS_open ? 1 : 2) & O_TRUNC) == 0;
    const bool has_descriptor = call.row.arguments[0].kind == Kind::Descriptor;
    if (!is_local(call)) {
        if (has_socket_offers_ || has_file_offers_) withdraw(Withdrawal::Everything);
    } else if (call.row.type == Class::Effect && !only_opens && has_file_offers_) {
        withdraw(Withdrawal::Files);
    }
    if (!has_descriptor) return;
    const FileKind kind = process().descriptors.kind_of(call.integer(0));
    if (kind != FileKind::ReadOnly && offers_.has(call.integer(0))) withdraw(Withdrawal::Descriptor, call.integer(0));

    if (number == SYS_setsockopt && changes_stream(call.integer(1), call.integer(2))) has_unusual_sockets_ = true;
    if (call.row.type != Class::Effect) return;
    const int output = call.integer(number == SYS_splice ? 2 : 0);
    if (Connection* connection = process().descriptors.connection(output)) connection->send_room = 0;
}

void Offering::publish(const Offer& offer, std::span<std::byte> payload) {
    std::memcpy(payload.data(), &offer, sizeof offer);
    offers_.add(offer);
    process().variants->log({EventType::Offer}, payload.first(sizeof offer + offer.input_size));
    (offer.is_file ? has_file_offers_ : has_socket_offers_) = true;
}

void Offering::offer_socket(int fd, bool has_input) {
    Connection* connection = process().descriptors.connection(fd);
    if (connection == nullptr || connection->late_error != 0 || has_unusual_sockets_ ||
        !is_connected_tcp(fd, *connection) || host_limits_unsent_bytes()) {
        return;
    }
    std::array<std::byte, kPayloadSize> payload;
    Offer offer{
        .fd = fd, .input_size = 0, .send_room = 0, .is_drained = false, .is_file = false, .unused = 0, .file_size = 0};
    if (has_input) {
        const long size = raw_syscall(SYS_recvfrom, fd, &payload[sizeof offer], Offers::kMaxInput, MSG_PEEK);
        if (size < 0 && size != -EAGAIN) connection->late_error = static_cast<int>(-size);
        if (size <= 0) return;
        // A read of bulk data should get all that there is.
        offer.is_drained = size < static_cast<long>(Offers::kMaxInput);
        offer.input_size = offer.is_drained ? size : 0;
    }
    // What is held has not reached the buffer yet.
    if (connection->send_room < kMaxSendRoom && !process().variants->held_sends().has_any_for(fd)) {
        connection->send_room = measure_send_room(fd);
    }
    offer.send_room = std::min(connection->send_room, kMaxSendRoom);
    publish(offer, payload);
}

void Offering::offer_file(int fd, const struct stat& status) {
    std::array<std::byte, sizeof(Offer) + sizeof status> payload;
    std::memcpy(&payload[sizeof(Offer)], &status, sizeof status);
    // The size that a file of the kernel's claims is not what it holds.
    const uint64_t size = S_ISREG(status.st_mode) && status.st_blocks > 0 ? status.st_size : 0;
    publish({fd, sizeof status, 0, false, true, 0, size}, payload);
}

void Offering::offer_after(const Call& call, long result) {
    Process& self = process();
    if (result < 0 || self.settings.is_strict || denies_offered_calls(self.settings.policy) ||
        self.variants->is_borrowed())
        return;
    switch (call.row.number) {
        case SYS_open:
        case SYS_openat:
            if (call.opened) offer_file(static_cast<int>(result), *call.opened);
            break;
        case SYS_fstat:
            if (self.descriptors.kind_of(call.integer(0)) == FileKind::ReadOnly && (call.flags & kQuiet) != 0) {
                offer_file(call.integer(0), *call.object<struct stat>(1));
            }
            break;
        case SYS_read:
        case SYS_readv:
        case SYS_recvfrom:
        case SYS_recvmsg:
            if (result > 0) offer_socket(call.integer(0), false);
            break;
        case SYS_epoll_wait:
        case SYS_epoll_pwait:
        case SYS_epoll_pwait2:
            for (const epoll_event& event :
                 std::span(call.object<epoll_event>(1), std::min<size_t>(result, Offers::kSlotCount))) {
                // The agent has put the descriptor in the low half of the data.
                const auto fd = static_cast<int>(event.data.u64);
                if ((event.events & ~EPOLLOUT) == EPOLLIN) offer_socket(fd, true);
            }
            break;
        default: break;
    }
}

}  // namespace mvee::executor
