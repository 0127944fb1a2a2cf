// Runs fresh variants against a recording. Their requests are compared, and none is executed.
#pragma once

#include <string>

#include "monitor/executor/run.h"

namespace mvee::executor {

// Exits with the verdict. Throws Failure for a damaged file.
[[noreturn]] void replay(const std::string& path, Job job);

}  // namespace mvee::executor
