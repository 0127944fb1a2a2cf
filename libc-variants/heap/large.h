/* Objects too large for a slab have a mapping each, between guard pages. The caller holds the heap's lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* The object can later be resized in place up to `limit` bytes. */
void* __mvee_allocate_large(size_t alignment, size_t size, size_t limit);
bool __mvee_resize_large(void* object, size_t size);
void __mvee_free_large(void* object);
size_t __mvee_large_size(void* object);

#pragma GCC visibility pop
