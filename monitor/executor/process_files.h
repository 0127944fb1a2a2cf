// The places where procfs would show the executor in place of the program.
#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

bool names_own_executable(const char* path);

long read_symbolic_link(Twin& twin, Call& call);
long list_directory(Twin& twin, const Call& call);

// Has each variant put its own addresses into what a call has just read from the process's memory map.
void relocate_map_text(Call& call, size_t size_read);

}  // namespace mvee::executor
