// What the executor knows about its process of the program. Only the holder of the baton touches it.
#pragma once

#include <algorithm>
#include <memory>

#include "monitor/executor/baton.h"
#include "monitor/executor/clock_check.h"
#include "monitor/executor/cpu_time.h"
#include "monitor/executor/descriptors.h"
#include "monitor/executor/limits.h"
#include "monitor/executor/mapped_files.h"
#include "monitor/executor/offering.h"
#include "monitor/executor/program.h"
#include "monitor/executor/settings.h"
#include "monitor/executor/twin.h"

namespace mvee::executor {

struct Process {
    Settings settings;
    pid_t id = 0;
    Program program;
    std::optional<Program> next_program;  // While an execve waits for the other threads to end.
    std::unique_ptr<Variants> variants;

    std::vector<Twin*> twins;  // Of the threads that live.
    Twin* main_twin = nullptr;
    pid_t running_thread = 0;  // The one that the variants are in.
    Baton baton;
    bool maps_shared_memory = false;
    bool shares_baton = false;
    Scratch scratch;

    Descriptors descriptors;
    Offering offering;
    ClockCheck clock_check;
    MappedFiles mapped_files;
    Limits limits;
    CpuTime cpu_time;
    std::vector<int> timers;
    bool changed_credentials = false;

    bool takes_turns() const { return twins.size() > 1 || shares_baton; }
    bool has_thread(pid_t thread) const {
        return thread == id || std::ranges::find(twins, thread, &Twin::id) != twins.end();
    }
};

// Never destroyed: twins outlive main().
inline Process* the_process;
inline Process& process() { return *the_process; }

}  // namespace mvee::executor
