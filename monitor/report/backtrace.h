#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace mvee::report {

struct Frame {
    std::string module;
    uint64_t offset;       // In the module, so it says nothing about the variant's layout.
    std::string function;  // This and the source are empty if unknown.
    std::string file;
    int line;
};
using Backtrace = std::vector<Frame>;

// Of a variant's latest call. The address of its registers comes from the variant, so a hostile one can mislead.
// `start_in_file` is where its image begins in the program's file.
using CodeFinder = std::function<int(ino_t)>;
Backtrace trace_back(pid_t variant, uint64_t registers_address, uint64_t start_in_file, const CodeFinder& find_code);

}  // namespace mvee::report
