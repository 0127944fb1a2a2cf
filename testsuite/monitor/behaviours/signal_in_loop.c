#include "check.h"

static volatile int has_rung;

static void ring(int, siginfo_t*, void*) { has_rung = 1; }

int main(void) {
    handle(SIGALRM, ring, 0);
    for (int round = 0; round < 3; ++round) {
        has_rung = 0;
        ualarm(5000, 0);
        while (!has_rung) continue;
        SHOW(round);
    }
}
