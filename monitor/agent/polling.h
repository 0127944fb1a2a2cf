// select and epoll. The data of an epoll_event is mostly a pointer, so it stays in the variant: the kernel gets the
// two descriptors in its place.
#pragma once

#include "monitor/agent/call.h"

namespace mvee::agent {

long select_descriptors(uint64_t number, const Arguments& arguments);
long control_epoll(const Arguments& arguments);
long wait_for_epoll(uint64_t number, const Arguments& arguments);

}  // namespace mvee::agent
