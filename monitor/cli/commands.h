// Each function adds one or two commands, whose callbacks do the work.
#pragma once

#include <CLI/CLI.hpp>

namespace mvee::cli {

// `program` is what follows "--" on the command line.
void add_run_commands(CLI::App& app, const std::vector<std::string>& program);
void add_replay_command(CLI::App& app, char** arguments);

// Replaces this process with one of mvee's other programs. The first argument is overwritten.
[[noreturn]] void hand_over(const char* path, char** arguments);

}  // namespace mvee::cli
