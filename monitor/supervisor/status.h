// Answers `mvee status`, for the owner alone.
#pragma once

#include <string>

#include "monitor/supervisor/variant.h"

namespace mvee::supervisor {

struct Status {
    pid_t process = 0;
    std::string program;
    size_t variant_count = 0;
    bool is_strict = false, code_differs = false, permutes_calls = false, is_position_independent = false;
    uint64_t alarms = 0, refusals = 0;
    CallCounts finished;  // Those of processes that have ended.
};

// Invalid if the name is taken; the program runs all the same.
Descriptor listen_for_status();
void send_status(int listener, const Status& status, std::span<const Group* const> groups);

}  // namespace mvee::supervisor
