#pragma once

#include "monitor/agent/call.h"

namespace mvee::agent {

// clock_gettime, gettimeofday and time.
long read_time(uint64_t number, const Arguments& arguments);

}  // namespace mvee::agent
