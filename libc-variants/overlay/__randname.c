#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

#include "syscall.h"

/* Fills in the six letters of a temporary name from sources that are equal in all variants, unlike addresses. */
char* __randname(char* letters) {
    uint32_t bits;
    if (__syscall(SYS_getrandom, &bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) {
        struct timespec now; /* Early in boot, the kernel has no randomness yet. */
        __clock_gettime(CLOCK_REALTIME, &now);
        bits = now.tv_nsec;
    }
    for (int i = 0; i < 6; ++i, bits /= 32) letters[i] = "abcdefghijklmnopqrstuvwxyz234567"[bits % 32];
    return letters;
}
