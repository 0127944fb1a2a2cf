#include <semaphore.h>
#include <sys/shm.h>

#include "check.h"

struct Shared {
    sem_t lock;
    long count;
};

static void count_together(struct Shared* shared) {
    CHECK(sem_init(&shared->lock, 1, 1) == 0);
    const pid_t child = fork();
    for (int round = 0; round < 100; ++round) {
        CHECK(sem_wait(&shared->lock) == 0);
        const long seen = shared->count;
        sched_yield();
        shared->count = seen + 1;
        CHECK(sem_post(&shared->lock) == 0);
    }
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
    SHOW(shared->count);
}

int main(void) {
    count_together((struct Shared*)map(4096, MAP_SHARED, make_file("file", 4096)));
    const int segment = shmget(IPC_PRIVATE, 4096, 0600);
    struct Shared* attached = shmat(segment, NULL, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
    count_together(attached);
    count_together((struct Shared*)map(4096, MAP_SHARED, -1));
}
