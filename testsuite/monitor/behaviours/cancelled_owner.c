#include "check.h"

static pthread_mutex_t lock;
static int ends[2];

static void* hold(void*) {
    char byte = 0;
    pthread_mutex_lock(&lock);
    CHECK(write(ends[0], &byte, 1) == 1);
    return (void*)read(ends[0], &byte, 1);
}

int main(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    CHECK(pthread_mutex_init(&lock, &attributes) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    const pthread_t owner = spawn(hold, NULL);
    char byte = 0;
    void* result = NULL;
    CHECK(read(ends[1], &byte, 1) == 1 && pthread_mutex_timedlock(&lock, &(struct timespec){1, 0}) == ETIMEDOUT);
    CHECK(pthread_cancel(owner) == 0 && pthread_mutex_lock(&lock) == EOWNERDEAD);
    CHECK(pthread_join(owner, &result) == 0 && result == PTHREAD_CANCELED);
}
