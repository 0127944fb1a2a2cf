#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "monitor/base/descriptor.h"

namespace mvee::corpus {

// A private temporary folder.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    ~Scratch();

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

// A running command. A keeper process adopts whatever it starts, daemons included, and kills all of that when the
// command ends, when the Job is destroyed, or when this process dies in any way.
class Job {
public:
    Job(const std::vector<std::string>& command, const Scratch& scratch);
    Job(const Job&) = delete;
    ~Job();

    pid_t keeper() const { return keeper_; }

    // Becomes readable once the command and all that it started are gone.
    int end_notice() const { return control_.get(); }
    int read_wait_status() const;

    // Sends SIGTERM to the command.
    void ask_to_stop() const;

    // This side of the command's standard streams. They do not block.
    Descriptor input, output, errors;

private:
    Descriptor control_;
    pid_t keeper_ = 0;
};

}  // namespace mvee::corpus
