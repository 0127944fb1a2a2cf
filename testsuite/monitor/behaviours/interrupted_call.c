#include "check.h"

static int ends[2];

static void feed(int, siginfo_t*, void*) { CHECK(write(ends[1], "x", 1) == 1); }

int main(void) {
    char byte = 0;
    CHECK(pipe(ends) == 0);
    for (int flags = 0; flags <= SA_RESTART; flags += SA_RESTART) {
        handle(SIGALRM, feed, flags);
        ualarm(200000, 0);
        SHOW(read(ends[0], &byte, 1));
        if (flags == 0) SHOW(read(ends[0], &byte, 1));
    }
}
