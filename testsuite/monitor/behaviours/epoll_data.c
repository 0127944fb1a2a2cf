#include <sys/epoll.h>

#include "check.h"

int main(void) {
    int ends[2];
    const int set = epoll_create1(0);
    struct epoll_event event = {EPOLLOUT, {.ptr = ends}};
    CHECK(pipe(ends) == 0 && epoll_ctl(set, EPOLL_CTL_ADD, ends[1], &event) == 0);
    event.data.ptr = NULL;
    CHECK(epoll_wait(set, &event, 1, -1) == 1 && event.data.ptr == ends);
}
