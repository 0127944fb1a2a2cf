// Turns this process into the first executor of a program.
#pragma once

#include <string>
#include <vector>

#include "monitor/executor/settings.h"

namespace mvee::executor {

struct Job {
    Settings settings;
    std::vector<std::string> programs;   // One, or one for each variant.
    std::vector<std::string> arguments;  // With the program's name.
    std::string report_path;
    bool patches_calls = true;
    bool shows_contents = false;
};

// Throws Failure if the program cannot start.
[[noreturn]] void run(const Job& job);

}  // namespace mvee::executor
