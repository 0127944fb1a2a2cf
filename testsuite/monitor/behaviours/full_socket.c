#include "connection.h"

int main(void) {
    const struct Connection ends = connect_ends();
    static char block[30000];
    long sent = 0, received = 0;
    for (ssize_t size = 0; size >= 0; sent += size > 0 ? size : 0) {
        ask(ends, "?");
        CHECK(read(ends.server, block, 9) == 1);
        size = write(ends.server, block, sizeof block);
    }
    CHECK(errno == EAGAIN && close(ends.server) == 0);
    for (ssize_t size; (size = read(ends.client, block, sizeof block)) > 0;) received += size;
    CHECK(received == sent);
}
