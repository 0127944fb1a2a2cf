// The calls that begin and end threads, processes and programs.
#pragma once

#include "monitor/agent/call.h"

namespace mvee::agent {

// With the arguments of Linux's clone.
long clone_task(const Arguments& arguments);

// With the arguments of execveat.
long execute(const Arguments& arguments);

long exit_thread(uint64_t status);
long exit_process(uint64_t status);

}  // namespace mvee::agent
