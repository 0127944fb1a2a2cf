#include "monitor/executor/held_sends.h"

#include <poll.h>
#include <sys/socket.h>

#include "monitor/executor/process.h"

namespace mvee::executor {
namespace {

// Out of the way of the numbers that the program gets next, and below the usual limit.
constexpr int kLowestKeptFile = 896;
constexpr int kPatienceInMilliseconds = 1000;

bool has_data(uint16_t number) { return number != SYS_sendfile && number != SYS_setsockopt; }

// The peer must not take a stream with a hole in it for a whole one.
void reset_connection(int socket) {
    const sockaddr nowhere{AF_UNSPEC, {}};
    raw_syscall(SYS_connect, socket, &nowhere, sizeof nowhere);
}

}  // namespace

void HeldSends::add(const syscalls::RequestView& request, uint64_t end) {
    const syscalls::Arguments& arguments = request.header.arguments;
    Send& send = sends_.emplace_back(Send{end, request.header.number, static_cast<int>(arguments[0]), 0, 0, 0, {}});
    if (send.number == SYS_sendfile) {
        send.detail = static_cast<int>(arguments[1]);
        std::memcpy(&send.offset, request.inputs[2].data(), sizeof send.offset);
        send.size = arguments[3];
    } else if (send.number == SYS_setsockopt) {
        send.detail = static_cast<int>(arguments[2]);
        std::memcpy(&send.offset, request.inputs[3].data(), sizeof(int));
    } else {
        send.detail = static_cast<int>(arguments[3]);
        send.offset = static_cast<int64_t>(released_data_ + data_.size());
        send.size = request.inputs[1].size();
        data_.insert(data_.end(), request.inputs[1].begin(), request.inputs[1].end());
    }
}

long HeldSends::attempt(const Send& send) const {
    int64_t offset = send.offset;
    if (send.number == SYS_sendfile) return raw_syscall(SYS_sendfile, send.socket, send.detail, &offset, send.size);
    if (send.number == SYS_setsockopt) {
        return raw_syscall(SYS_setsockopt, send.socket, IPPROTO_TCP, send.detail, &offset, sizeof(int));
    }
    return raw_syscall(SYS_sendto, send.socket, &data_[offset - released_data_], send.size, send.detail | MSG_NOSIGNAL);
}

void HeldSends::complete(Send& send) const {
    for (;;) {
        const long sent = attempt(send);
        if (sent == static_cast<long>(send.size)) return;
        if (sent > 0) {
            send.offset += sent;
            send.size -= sent;
            continue;
        }
        // There was room when the send was accepted, so the host is short of memory.
        pollfd entry{send.socket, POLLOUT, 0};
        if (sent == -EAGAIN && poll(&entry, 1, kPatienceInMilliseconds) != 0) continue;
        const bool is_broken_already = sent < 0 && sent != -EAGAIN && sent != -ENOMEM && sent != -EIO;
        if (!is_broken_already) reset_connection(send.socket);
        Connection* connection = process().descriptors.connection(send.socket);
        if (connection != nullptr && is_broken_already && sent != -EPIPE)
            connection->late_error = static_cast<int>(-sent);
        return;
    }
}

void HeldSends::release(uint64_t agreed) {
    size_t done = 0;
    for (; !sends_.empty() && sends_.front().end <= agreed; sends_.pop_front()) {
        Send& send = sends_.front();
        if (has_data(send.number)) done = send.offset + send.size - released_data_;
        complete(send);
    }
    if (done * 2 < data_.size()) return;
    data_.erase(data_.begin(), data_.begin() + static_cast<ptrdiff_t>(done));
    released_data_ += done;
}

bool HeldSends::detach_file(int fd) {
    int kept = -1;
    for (auto send = sends_.rbegin(); send != sends_.rend(); ++send) {
        if (send->number != SYS_sendfile || send->detail != fd) continue;
        if (kept < 0) {
            send->kept_file = Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, kLowestKeptFile));
            if (!send->kept_file) return false;
            kept = send->kept_file.get();
        }
        send->detail = kept;
    }
    return true;
}

}  // namespace mvee::executor
