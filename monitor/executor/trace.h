// For --trace.
#pragma once

#include <sys/types.h>

#include "monitor/protocol/alarm.h"
#include "monitor/syscalls/request_view.h"

namespace mvee::executor {

RequestExcerpt excerpt_of(const syscalls::RequestView& request);
void trace(pid_t thread, const RequestExcerpt& request, std::optional<long> result);

}  // namespace mvee::executor
