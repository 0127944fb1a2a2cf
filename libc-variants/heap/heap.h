/* The heap of a built program, under musl and glibc alike.
 *
 * Every variant takes the same decisions, and so makes the same system calls. Only the last step differs, from a slot
 * to its address: see segment.h. All memory is handed out zeroed. */
#pragma once

#include <stddef.h>

#pragma GCC visibility push(hidden)

void* __mvee_allocate(size_t size);
void* __mvee_allocate_aligned(size_t alignment, size_t size);
void* __mvee_reallocate(void* object, size_t size);
void __mvee_free(void* object);
size_t __mvee_usable_size(void* object);

/* The calling thread has the heap to itself in between. */
void __mvee_heap_before_fork(void);
void __mvee_heap_after_fork(void);

#pragma GCC visibility pop
