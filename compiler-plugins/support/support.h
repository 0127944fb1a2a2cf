// Errors, files and command lines, for all the toolchain's programs.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace mvee::toolchain {

using Arguments = std::vector<std::string>;
using Path = std::filesystem::path;

// The message is complete, and meant for the user.
struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Returns the status of `body`, or prints its failure after `name` and returns `failure_status`.
int run_main(std::string_view name, int failure_status, const std::function<int()>& body);

// A file in lib/mvee, beside the folder of the running program.
Path support_file(const Path& name);

std::string read_file(const Path& path);
void write_file(const Path& path, std::string_view contents);

// A private folder that goes away with the object.
class Scratch {
public:
    explicit Scratch(const Path& parent = std::filesystem::temp_directory_path());
    ~Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    Path operator/(const Path& name) const { return path_ / name; }

private:
    Path path_;
};

// With each @file replaced by its contents.
Arguments expanded_arguments(std::span<char*> arguments);
Arguments split_arguments(std::string_view text);
std::string join_arguments(const Arguments& arguments);
void append(Arguments& arguments, const Arguments& more);

[[noreturn]] void replace_process(const Path& program, const Arguments& arguments);
// Returns whether it succeeded. Its output goes to `out` and `errors` unless they are empty.
bool run_process(const Path& program, const Arguments& arguments, const Path& out, const Path& errors);

}  // namespace mvee::toolchain
