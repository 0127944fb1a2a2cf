/* A TCP connection on loopback. The server's end does not block, and is in an epoll set. */
#pragma once

#include <netinet/in.h>
#include <sys/epoll.h>

#include "check.h"

struct Connection {
    int client, server, epoll;
};

static inline struct Connection connect_ends(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, &address, &size) == 0);
    struct Connection ends = {socket(AF_INET, SOCK_STREAM, 0), -1, epoll_create1(0)};
    CHECK(connect(ends.client, &address, size) == 0);
    ends.server = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    CHECK(epoll_ctl(ends.epoll, EPOLL_CTL_ADD, ends.server, &(struct epoll_event){EPOLLIN, {.fd = ends.server}}) == 0);
    close(listener);
    return ends;
}

static inline void ask(struct Connection ends, const char* text) {
    struct epoll_event event;
    CHECK(write(ends.client, text, strlen(text)) > 0 && epoll_wait(ends.epoll, &event, 1, -1) == 1);
}
