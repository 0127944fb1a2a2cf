// Finds out what an execve would run, as the kernel does: permissions, #! lines, the ELF file and its interpreter.
#pragma once

#include <fcntl.h>

#include <string>
#include <vector>

#include "monitor/base/descriptor.h"
#include "monitor/protocol/event.h"
#include "monitor/protocol/supervisor_messages.h"

namespace mvee::executor {

struct Program {
    // What one variant runs.
    struct Version {
        Descriptor file, interpreter;
        StartOrder::Images images;
    };

    std::string name;                           // As the caller gave it.
    std::string path;                           // Of the ELF file.
    std::string arguments, environment;         // Each string ends with a zero.
    std::vector<Version> versions;              // Variants take them in turn.
    std::vector<std::string> executed_files{};  // The real paths of any scripts, and of the ELF file.
    SignalSet mask = 0;
};

struct ExecError {
    int error;
    std::string reason;  // Says more than the number, or is empty.
};

struct Location {
    std::string path;
    int directory = AT_FDCWD;
    int flags = 0;
};

// Throws ExecError.
Program load_program(const Location& location, std::string arguments, std::string environment);

}  // namespace mvee::executor
