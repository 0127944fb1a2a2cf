#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

// open, openat, openat2 and creat. What was opened is judged by the descriptor, for many paths lead to one file.
long open_file(Twin& twin, Call& call);

}  // namespace mvee::executor
