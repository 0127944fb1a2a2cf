#include "monitor/syscalls/shapes.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <mqueue.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

namespace mvee::syscalls {
namespace {

using Buffer = std::span<std::byte>;

void clear(Buffer buffer, size_t from, size_t to = SIZE_MAX) {
    to = std::min(to, buffer.size());
    if (from < to) std::memset(buffer.data() + from, 0, to - from);
}

template <typename T>
T field(Buffer buffer, size_t offset) {
    T value{};
    if (offset + sizeof value <= buffer.size()) std::memcpy(&value, buffer.data() + offset, sizeof value);
    return value;
}

size_t end_of_string(Buffer buffer, size_t start) {
    while (start < buffer.size() && buffer[start] != std::byte{0}) ++start;
    return start;
}

void clear_socket_address(Buffer address) {
    constexpr size_t kPath = offsetof(sockaddr_un, sun_path);
    switch (field<sa_family_t>(address, 0)) {
        case AF_UNIX:
            // Every byte of an abstract name counts.
            if (field<char>(address, kPath) != 0) clear(address, end_of_string(address, kPath));
            break;
        case AF_INET: clear(address, offsetof(sockaddr_in, sin_zero)); break;
        case AF_INET6: clear(address, sizeof(sockaddr_in6)); break;
        case AF_NETLINK:
            clear(address, offsetof(sockaddr_nl, nl_pad), offsetof(sockaddr_nl, nl_pid));
            clear(address, sizeof(sockaddr_nl));
            break;
        default: break;
    }
}

void clear_control_padding(Buffer control) {
    size_t offset = 0;
    while (offset + sizeof(cmsghdr) <= control.size()) {
        const auto length = field<size_t>(control, offset);
        if (length < sizeof(cmsghdr) || length > control.size() - offset) return;
        clear(control, offset + length, offset + CMSG_ALIGN(length));
        offset += CMSG_ALIGN(length);
    }
    clear(control, offset);
}

void clear_poll_entries(Buffer entries) {
    for (size_t entry = 0; entry < entries.size(); entry += sizeof(pollfd)) {
        const bool skipped = field<int>(entries, entry) < 0;
        clear(entries, entry + (skipped ? offsetof(pollfd, events) : offsetof(pollfd, revents)),
              entry + sizeof(pollfd));
    }
}

void clear_file_lock(Buffer lock, size_t end_of_fields) {
    clear(lock, offsetof(struct flock, l_whence) + sizeof(short), offsetof(struct flock, l_start));
    clear(lock, end_of_fields);
}

void clear_file_times(Buffer times) {
    for (size_t time = 0; time < times.size(); time += sizeof(timespec)) {
        const auto nanoseconds = field<long>(times, time + offsetof(timespec, tv_nsec));
        if (nanoseconds == UTIME_NOW || nanoseconds == UTIME_OMIT) clear(times, time, time + sizeof(time_t));
    }
}

// IPC_SET takes the owner and the mode, and for a message queue its capacity.
void clear_ipc_settings(Buffer settings) {
    clear(settings, 0, offsetof(ipc_perm, uid));
    clear(settings, offsetof(ipc_perm, cuid), offsetof(ipc_perm, mode));
    const bool is_queue = settings.size() == sizeof(msqid_ds);
    clear(settings, offsetof(ipc_perm, __seq), is_queue ? offsetof(msqid_ds, msg_qbytes) : SIZE_MAX);
    clear(settings, offsetof(msqid_ds, msg_lspid));
}

}  // namespace

void clear_ignored_bytes(Shape shape, Buffer buffer) {
    switch (shape) {
        case Shape::Bytes:
        case Shape::Path:
        case Shape::Signals: break;
        case Shape::SocketAddress: clear_socket_address(buffer); break;
        case Shape::ControlMessages: clear_control_padding(buffer); break;
        case Shape::PollEntries: clear_poll_entries(buffer); break;
        case Shape::FileLock: clear_file_lock(buffer, offsetof(struct flock, l_pid)); break;
        case Shape::OpenFileLock: clear_file_lock(buffer, offsetof(struct flock, l_pid) + sizeof(pid_t)); break;
        case Shape::FileTimes: clear_file_times(buffer); break;
        case Shape::InterfaceName: clear(buffer, std::min<size_t>(end_of_string(buffer, 0), IFNAMSIZ)); break;
        case Shape::InterfaceIndex:
            clear(buffer, 0, IFNAMSIZ);
            clear(buffer, IFNAMSIZ + sizeof(int));
            break;
        case Shape::IpcSettings: clear_ipc_settings(buffer); break;
        case Shape::QueueLimits:
            clear(buffer, 0, offsetof(mq_attr, mq_maxmsg));
            clear(buffer, offsetof(mq_attr, mq_curmsgs));
            break;
        case Shape::QueueFlags: clear(buffer, offsetof(mq_attr, mq_maxmsg)); break;
    }
}

}  // namespace mvee::syscalls
