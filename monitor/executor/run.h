// Turns this process into the first executor of a program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "monitor/executor/settings.h"
#include "monitor/log/records.h"

namespace mvee::executor {

struct Job {
    Settings settings;
    std::vector<std::string> programs;   // One, or one for each variant.
    std::vector<std::string> arguments;  // With the program's name.
    std::string report_path, recording_path;
    bool patches_calls = true;
    bool shows_contents = false;
    std::optional<log::Outcome> replayed_outcome;

    // From a keeper: its socket, then those that it holds for the program.
    std::vector<int> keeper_sockets;
    uint64_t earlier_alarms = 0;
};

void start_supervisor(const Job& job);

// Where a shell would find the program.
std::string locate_program(const std::string& name);

// Throws Failure if the program cannot start.
[[noreturn]] void run(const Job& job);

}  // namespace mvee::executor
