#include "check.h"

static long read_clock(clockid_t clock) {
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void) {
    long latest = 0;
    const long deadline = read_clock(CLOCK_MONOTONIC) + 20000000;
    while (latest < deadline) {
        const long now = read_clock(CLOCK_MONOTONIC);
        CHECK(now >= latest && labs(time(NULL) - read_clock(CLOCK_REALTIME) / 1000000000) < 60);
        latest = now;
    }
    const long before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    for (volatile long i = 0; i < 100000000; ++i) continue;
    CHECK(read_clock(CLOCK_PROCESS_CPUTIME_ID) - before > 10000000);
}
