/* Puts the variants' heap behind musl's allocation functions, in place of both of musl's own allocators. */
#include <malloc.h>
#include <stdlib.h>

#include "dynlink.h"
#include "fork_impl.h"
#include "libc-variants/heap/heap.h"

volatile int* const __bump_lockptr = 0;

void* __libc_malloc(size_t size) { return __mvee_allocate(size); }
void* __libc_realloc(void* object, size_t size) { return __mvee_reallocate(object, size); }
void __libc_free(void* object) { __mvee_free(object); }
void __malloc_atfork(int who) { who < 0 ? __mvee_heap_before_fork() : __mvee_heap_after_fork(); }
void __malloc_donate(char* start __attribute__((unused)), char* end __attribute__((unused))) {}

/* Weak, so that a program may bring its own. */
weak void* malloc(size_t size) { return __mvee_allocate(size); }
weak void* aligned_alloc(size_t alignment, size_t size) { return __mvee_allocate_aligned(alignment, size); }
weak size_t malloc_usable_size(void* object) { return __mvee_usable_size(object); }

/* Spares calloc the work of zeroing again. */
int __malloc_allzerop(void* object __attribute__((unused))) { return 1; }
