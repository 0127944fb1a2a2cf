#include "monitor/agent/supervisor_link.h"

#include <sys/socket.h>

#include <cerrno>

#include "monitor/agent/process.h"

namespace mvee::agent::supervisor {
namespace {

int own_socket = kAgentSocket;

}  // namespace

size_t receive(void* message, size_t capacity, Descriptors& descriptors) {
    struct {
        size_t length;
        int level, type;
        Descriptors descriptors{-1, -1, -1};
    } control{};
    iovec data{message, capacity};
    msghdr header{};
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = &control;
    header.msg_controllen = sizeof control;

    long size = -EINTR;
    while (size == -EINTR) size = raw_syscall(SYS_recvmsg, own_socket, &header, 0);
    if (size <= 0 || (header.msg_flags & MSG_CTRUNC) != 0) give_up();
    descriptors = control.descriptors;
    return size;
}

void send(const void* message, size_t size) { must(raw_syscall(SYS_write, own_socket, message, size)); }

void replace_socket(int socket) {
    raw_syscall(SYS_close, own_socket);
    own_socket = socket;
}

}  // namespace mvee::agent::supervisor
