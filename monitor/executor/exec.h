// execve. The executor stays what it is, so it must do to itself what the kernel would have done.
#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

// On success, ends all threads and leaves the rest to the main twin.
long execute(const Call& call);
void start_next_program(Twin& twin);

// Answers the first request of new variants.
long describe_start(Call& call);

}  // namespace mvee::executor
