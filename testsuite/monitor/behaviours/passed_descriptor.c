#include "check.h"

int main(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    struct {
        size_t length;
        int level, type, fd;
    } control = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, STDOUT_FILENO};
    char byte = 0;
    struct iovec data = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    CHECK(sendmsg(ends[0], &message, 0) == 1 && recvmsg(ends[1], &message, 0) == 1);
    SHOW(write(control.fd, "through the copy\n", 17));
    control.fd = 1023;
    SHOW(sendmsg(ends[0], &message, 0));
}
