#pragma once

#include <netinet/in.h>

#include <optional>

#include "monitor/base/clock.h"
#include "monitor/corpus/job.h"

namespace mvee::corpus {

// What to say to a job and what to look for in its answers. Empty text is not looked for.
struct Script {
    struct Turn {
        bool is_send = false;
        std::string text;
    };

    std::string standard_input;
    std::vector<Turn> conversation;
    in_port_t port = 0;
    std::string marker;
    std::string output;
};

struct Observation {
    std::optional<int> wait_status;  // None if the time ran out.
    bool was_asked_to_stop = false;
    bool saw_marker = false;
    bool saw_output = false;
    size_t turns_done = 0;
    std::string last_errors;
};

// A port of the loopback interface that nothing uses now.
in_port_t free_port();

// Plays the script until the job ends or the monotonic clock reaches `deadline`, in bounded memory.
Observation exchange(Job& job, const Script& script, Duration deadline);

}  // namespace mvee::corpus
