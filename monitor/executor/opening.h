#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

// open, openat, openat2 and creat. What was opened is judged by the descriptor, for many paths lead to one file.
long open_file(Twin& twin, Call& call);

// What the program would read in /proc/self/maps, or nothing if that cannot be opened.
std::string read_memory_map();

}  // namespace mvee::executor
