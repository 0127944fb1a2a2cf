// One run of the program under a keeper.
#pragma once

#include <csignal>
#include <filesystem>
#include <map>

#include "monitor/base/clock.h"
#include "monitor/base/descriptor.h"
#include "monitor/executor/run.h"
#include "monitor/protocol/keeper_messages.h"

namespace mvee::keeper {

struct Generation {
    pid_t first_process = 0;
    std::optional<int> status;  // Of the first process.
    Descriptor supervisor;      // Closed once all its processes have ended, or to end them.
    std::optional<Notice> verdict;
    Duration started{};
    std::vector<ino_t> listens_on;

    bool is_over() const { return status && !supervisor; }
    // To the first process, or to the daemon that it has left behind.
    void signal(int number) const;
};

using Listeners = std::map<ino_t, Descriptor>;

// `own_descriptors` are the keeper's, which the program must not inherit.
Generation start_generation(executor::Job job, const Listeners& listeners, const std::vector<int>& own_descriptors,
                            const sigset_t& mask);

// Makes fresh variants of a program that mvee-cc has built, in a new temporary folder. Nothing for any other program.
std::optional<std::filesystem::path> diversify(const std::string& name);

}  // namespace mvee::keeper
