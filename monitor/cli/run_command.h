#pragma once

#include <CLI/CLI.hpp>

namespace mvee::cli {

// `program` is what follows "--" on the command line.
void add_run_command(CLI::App& app, const std::vector<std::string>& program);

}  // namespace mvee::cli
