// Calls that wait for descriptors or for other threads.
#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

// poll, epoll_wait and epoll_pwait.
long poll_descriptors(Twin& twin, Call& call);
long select_with_mask(Twin& twin, const Call& call);
long wait_on_futex(Twin& twin, const Call& call);

}  // namespace mvee::executor
