/* The heap's dealings with the kernel. The caller holds the heap's lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#pragma GCC visibility push(hidden)

/* Inaccessible pages, placed so that the address `offset` bytes into them has the alignment. Null if there are none. */
char* __mvee_reserve_pages(size_t size, size_t alignment, size_t offset);

/* Gives the memory back at once, and the addresses only later, so that a stale pointer faults for a while. */
void __mvee_retire_pages(char* start, size_t size);

static inline bool open_pages(char* start, size_t size) { return mprotect(start, size, PROT_READ | PROT_WRITE) == 0; }

#pragma GCC visibility pop
