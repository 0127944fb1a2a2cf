// Decides about descriptors that the program has opened in procfs, or that lead to a file without a name.
#pragma once

#include "monitor/supervisor/variant.h"

namespace mvee::supervisor {

Judgement judge(int fd, pid_t executor);

// /proc/self/maps as the program should see it, with neutral addresses.
std::string describe_memory(const Variant& variant, bool in_detail);

}  // namespace mvee::supervisor
