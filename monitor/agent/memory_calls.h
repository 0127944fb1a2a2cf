// The program's calls on its own memory. The agent carries them out and tells the executor, which compares them.
#pragma once

#include "monitor/agent/call.h"

namespace mvee::agent {

long map_memory(const Arguments& arguments);
long unmap_memory(uint64_t address, uint64_t length);
long protect_memory(uint64_t address, uint64_t length, int protection);
long remap_memory(const Arguments& arguments);
long move_break(uint64_t address);

// madvise and msync.
long advise_memory(uint64_t number, uint64_t address, uint64_t length, int advice);
long report_residence(uint64_t address, uint64_t length, uint64_t vector);
long lock_memory(uint64_t number, const Arguments& arguments);

long attach_segment(uint64_t id, uint64_t address, int flags);
long detach_segment(uint64_t address);

// setrlimit and prlimit64.
long set_limit(uint64_t number, const Arguments& arguments);

}  // namespace mvee::agent
