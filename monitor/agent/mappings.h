// Changes the variant's memory, and keeps the table of regions in step with it.
#pragma once

#include "monitor/agent/regions.h"

namespace mvee::agent::mappings {

// The agent holds one descriptor on loan at a time, since loaders map the same file several times in a row.
void receive_loan();
bool holds_loan();
void return_loan();

// Replaces whatever lies there. A file comes from the loan.
long create(Region region, int extra_flags = 0);

long protect(uint64_t start, uint64_t end, int protection);
void remove(uint64_t start, uint64_t end);

// Drops the account of a range that the kernel has already unmapped or replaced.
void forget(uint64_t start, uint64_t end);

// Whether the program may have memory there: in its window, or below all windows.
bool is_permitted(uint64_t start, uint64_t size);

// A free place in the window, or zero.
uint64_t choose_place(uint64_t size);

bool exceeds_limits(const Region& added);

// Gives the first thread's stack the size that the limit allows. It never shrinks.
void grow_stack(int protection);
uint64_t stack_top();

// Writes to code or to read-only data of the program.
void overwrite(uint64_t address, const void* bytes, size_t size);

}  // namespace mvee::agent::mappings
