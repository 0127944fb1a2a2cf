#include <sys/sendfile.h>

#include "connection.h"

int main(void) {
    const struct Connection ends = connect_ends();
    CHECK(write(make_file("page", 0), "0123456789", 10) == 10);
    char text[64] = {0};
    for (off_t round = 0; round < 4; ++round) {
        ask(ends, "?");
        off_t offset = round;
        const int page = open("page", O_RDONLY);
        CHECK(read(ends.server, text, 9) == 1 && write(ends.server, "<", 1) == 1);
        CHECK(sendfile(ends.server, page, &offset, 3) == 3 && offset == round + 3 && close(page) == 0);
        CHECK(open("page", O_RDONLY) == page && close(page) == 0 && write(ends.server, ">", 1) == 1);
        /* The reply was taken from the file before this change. */
        CHECK(recv(ends.client, text, 5, MSG_WAITALL) == 5 && pwrite(open("page", O_WRONLY), "x", 1, round + 2) == 1);
        puts(text);
    }
}
