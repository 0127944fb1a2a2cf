/* The allocator's contract. With SHOW_ADDRESSES set, `churn` also prints each step. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

enum { LIVE = 300 };

static size_t random_size(unsigned* seed, int largest_bits) {
    const int bits = rand_r(seed) % 50 == 0 ? largest_bits : 10;
    return rand_r(seed) % (1 << rand_r(seed) % (bits + 1));
}

static void churn_with(unsigned seed, int steps, int largest_bits) {
    const int show = getenv("SHOW_ADDRESSES") != NULL;
    char* objects[LIVE] = {0};
    size_t sizes[LIVE] = {0};
    for (int step = 0; step < steps; ++step) {
        const int i = rand_r(&seed) % LIVE;
        const size_t size = random_size(&seed, largest_bits) + 1;
        CHECK(is_filled(objects[i], i % 255 + 1, sizes[i]));
        if (step % 3 == 0) {
            char* resized = realloc(objects[i], size);
            CHECK(resized && is_filled(resized, i % 255 + 1, size < sizes[i] ? size : sizes[i]));
            objects[i] = resized;
        } else {
            free(objects[i]);
            objects[i] = malloc(size);
            CHECK(objects[i] && is_filled(objects[i], 0, malloc_usable_size(objects[i])));
        }
        CHECK((uintptr_t)opaque(objects[i]) % 16 == 0 && malloc_usable_size(objects[i]) >= size);
        memset(objects[i], i % 255 + 1, sizes[i] = size);
        if (show) printf("%d %zu %zu\n", i, (size_t)objects[i], size);
    }
    for (int i = 0; i < LIVE; ++i) free(objects[i]);
}

static void churn(void) { churn_with(1, 30000, getenv("SHOW_ADDRESSES") ? 16 : 24); }

static void alignments(void) {
    for (size_t alignment = 8; alignment <= 8 << 20; alignment *= 2) {
        const size_t sizes[] = {0, 1, alignment, 3 * alignment + 1};
        for (int i = 0; i < 4; ++i) {
            void *first, *second = aligned_alloc(alignment, sizes[i]);
            CHECK(posix_memalign(&first, alignment, sizes[i]) == 0 && second && first != second);
            CHECK(((uintptr_t)opaque(first) | (uintptr_t)opaque(second)) % alignment == 0);
            CHECK(malloc_usable_size(first) >= sizes[i]);
            free(first);
            free(second);
        }
    }
}

static void refusals(void) {
    const size_t too_much = (size_t)opaque((void*)(SIZE_MAX - 100));
    void* object = malloc(1);
    CHECK(!opaque(malloc(too_much)) && *(int*)opaque(&errno) == ENOMEM);
    CHECK(!opaque(calloc(too_much / 2, 4)) && !opaque(realloc(opaque(object), too_much)));
    CHECK(posix_memalign(&object, (size_t)opaque((void*)24), 1) == EINVAL);
    free(object);
}

static void growth(void) {
    char* buffer = NULL;
    int moves = 0;
    for (size_t size = 1 << 16; size <= 24 << 20; size += 1 << 16) {
        const uintptr_t before = (uintptr_t)opaque(buffer);
        char* grown = realloc(buffer, size);
        CHECK(grown && is_filled(grown + size - (1 << 16), 0, 1 << 16));
        moves += (uintptr_t)grown != before;
        memset((buffer = grown) + size - (1 << 16), 1, 1 << 16);
    }
    CHECK(is_filled(buffer, 1, 24 << 20) && moves < 60);
    free(buffer);
}

/* The memory of one size serves the next: 800 MiB pass through a smaller address space. */
static void reuse_across_sizes(void) {
    static void* objects[4096];
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){700 << 20, 700 << 20}) == 0);
    for (size_t size = 20000; size < 60000; size += 2000) {
        for (size_t i = 0; i < (40 << 20) / size; ++i) CHECK((objects[i] = opaque(malloc(size))) != NULL);
        for (size_t i = 0; i < (40 << 20) / size; ++i) free(objects[i]);
    }
}

static void* churn_in_thread(void* seed) {
    churn_with((unsigned)(uintptr_t)seed, 20000, 14);
    return NULL;
}

static void threads_and_forks(void) {
    pthread_t threads[3];
    for (uintptr_t i = 0; i < 3; ++i) CHECK(pthread_create(&threads[i], NULL, churn_in_thread, (void*)i) == 0);
    for (int i = 0; i < 5; ++i) {
        const pid_t child = fork();
        if (child == 0) churn_with(i, 500, 14), _exit(0);
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    for (int i = 0; i < 3; ++i) CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char** argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(churn),  SCENARIO(alignments),         SCENARIO(refusals),
        SCENARIO(growth), SCENARIO(reuse_across_sizes), SCENARIO(threads_and_forks)};
    return RUN_SCENARIO(argv[argc > 0], scenarios);
}
