// Reads what the agent needs to load an ELF executable, and checks it so that loading cannot go wrong.
#pragma once

#include <optional>
#include <string>

#include "monitor/protocol/agent_messages.h"

namespace mvee::executor {

struct Executable {
    Image image;
    std::string interpreter;  // Empty for a static program.
};

// `start` is where the ELF file begins in the file `fd`. Returns nothing unless it is a sound x86-64 program.
std::optional<Executable> read_executable(int fd, uint64_t start, uint64_t file_size);

}  // namespace mvee::executor
