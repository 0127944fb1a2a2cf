#include "check.h"

static _Atomic int turn;

static void* play(void* side) {
    for (int round = (int)(long)side; round < 6; round += 2) {
        while (turn != round) continue;
        SHOW(round);
        ++turn;
    }
    return NULL;
}

int main(void) {
    const pthread_t other = spawn(play, (void*)1);
    play(NULL);
    pthread_join(other, NULL);
}
