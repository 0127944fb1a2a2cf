// The beginning and the end of threads and processes.
#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

long clone_task(Twin& twin, uint64_t flags);
long exit_thread(Twin& twin, int status);
[[noreturn]] void exit_process(int status);

// The life of a process's main twin, through every program that the process runs.
[[noreturn]] void serve_process(Twin& twin);

}  // namespace mvee::executor
