// Calls in words, after the table. The contents of buffers never appear.
#pragma once

#include <string>

#include "monitor/protocol/alarm.h"

namespace mvee::report {

std::string name_of_call(uint64_t number);
std::string name_of_request(const RequestHeader& header);

// Such as `openat(-100, "/etc/passwd", 0, 0)`.
std::string describe_request(const RequestExcerpt& request);

}  // namespace mvee::report
