#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

long change_mask(Twin& twin, Call& call);

long send_signal(Twin& twin, const Call& call, int signal);

// The same fault in all variants is the program's own.
long take_fault(Twin& twin, const Call& call);

long create_or_delete_timer(Twin& twin, Call& call);
void delete_timers();

}  // namespace mvee::executor
