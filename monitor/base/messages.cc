#include "monitor/base/messages.h"

#include <sys/socket.h>

#include <cstring>

#include "monitor/base/failure.h"

namespace mvee {
namespace {

constexpr size_t kMaxDescriptors = 128;
constexpr size_t kMaxParts = 4;

struct Control {
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

}  // namespace

std::array<Descriptor, 2> make_socket_pair() {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "cannot create a socket");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool send_message(int socket, std::initializer_list<Bytes> parts, std::span<const int> descriptors, int flags) {
    std::array<iovec, kMaxParts> vector{};
    msghdr header{};
    header.msg_iov = vector.data();
    for (const Bytes part : parts) vector.at(header.msg_iovlen++) = {const_cast<std::byte*>(part.data()), part.size()};

    Control control;
    if (!descriptors.empty()) {
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
        auto* rights = reinterpret_cast<cmsghdr*>(&control);
        rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, flags | MSG_NOSIGNAL)) >= 0;
}

ssize_t receive_message(int socket, std::span<std::byte> buffer, std::vector<Descriptor>& descriptors, int flags) {
    Control control;
    iovec data{buffer.data(), buffer.size()};
    msghdr header{};
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = &control;
    header.msg_controllen = sizeof control;

    ssize_t size = -1;
    // A peer that leaves with messages unread causes one error, and what it has sent still follows.
    do {
        size = recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC);
    } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size < 0) return errno == EAGAIN ? -1 : 0;

    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
        const std::span received(reinterpret_cast<const int*>(CMSG_DATA(rights)),
                                 (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
        for (const int fd : received) descriptors.emplace_back(fd);
    }
    return size;
}

}  // namespace mvee
