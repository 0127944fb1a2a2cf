/* Replaces glibc's allocator. The definitions are weak, so that a program may bring its own. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "libc-variants/heap/heap.h"
#include "libc-variants/heap/segment.h"

#define REPLACEABLE __attribute__((weak))

REPLACEABLE void* malloc(size_t size) { return __mvee_allocate(size); }
REPLACEABLE void free(void* object) { __mvee_free(object); }
REPLACEABLE size_t malloc_usable_size(void* object) { return __mvee_usable_size(object); }
REPLACEABLE void* aligned_alloc(size_t alignment, size_t size) { return __mvee_allocate_aligned(alignment, size); }
REPLACEABLE void* valloc(size_t size) { return __mvee_allocate_aligned(PAGE, size); }
REPLACEABLE void* pvalloc(size_t size) { return __mvee_allocate_aligned(PAGE, size); }

REPLACEABLE void* calloc(size_t count, size_t size) {
    size_t total;
    return __mvee_allocate(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

/* As in glibc, a size of zero frees. */
REPLACEABLE void* realloc(void* object, size_t size) {
    if (size || !object) return __mvee_reallocate(object, size);
    __mvee_free(object);
    return NULL;
}

/* As in glibc, any alignment is rounded up to a power of two. */
REPLACEABLE void* memalign(size_t alignment, size_t size) {
    size_t power = 1;
    while (power && power < alignment) power <<= 1;
    return __mvee_allocate_aligned(power, size);
}

REPLACEABLE int posix_memalign(void** result, size_t alignment, size_t size) {
    if (alignment < sizeof(void*)) return EINVAL;
    void* object = __mvee_allocate_aligned(alignment, size);
    if (!object) return errno;
    *result = object;
    return 0;
}

__attribute__((constructor(101))) static void handle_forks(void) {
    pthread_atfork(__mvee_heap_before_fork, __mvee_heap_after_fork, __mvee_heap_after_fork);
}
