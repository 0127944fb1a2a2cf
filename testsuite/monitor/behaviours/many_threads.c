#include "check.h"

enum { kThreads = 200 };
static pthread_barrier_t barrier;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static _Thread_local long own;

static void* add(void* number) {
    own = (long)number;
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&lock);
    total += own;
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(void) {
    pthread_t threads[kThreads];
    pthread_barrier_init(&barrier, NULL, kThreads);
    for (long i = 0; i < kThreads; ++i) threads[i] = spawn(add, (void*)i);
    for (long i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
    SHOW(total);
}
