/* Answers one request on each connection. With ROGUE=1, the answer to the request "!" differs. */
#include <sys/sendfile.h>

#include "../behaviours/connection.h"

int main(int, char** arguments) {
    const int server = accept4(STDIN_FILENO, NULL, NULL, SOCK_NONBLOCK), set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.fd = server}};
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, server, &event) == 0);
    for (char request[8]; epoll_wait(set, &event, 1, -1) == 1 && read(server, request, sizeof request) > 0;) {
        const int strays = ROGUE && request[0] == '!';
        /* The other variant gets the time to go far ahead. */
        for (volatile long i = 0; i < (request[0] == '!' && !ROGUE ? 50000000 : 0); ++i) continue;
        if (strcmp(arguments[1], "write") == 0) {
            CHECK(write(server, strays ? "secret" : "public", 6) == 6);
        } else {
            const int page = open("page", O_RDONLY);
            CHECK(sendfile(server, page, &(off_t){strays ? 6 : 0}, 6) == 6 && close(page) == 0);
        }
    }
}
