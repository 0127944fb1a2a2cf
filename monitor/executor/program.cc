#include "monitor/executor/program.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "compiler-plugins/bundle/bundle.h"
#include "monitor/base/files.h"
#include "monitor/executor/image.h"
#include "monitor/x86_64/processor.h"

namespace mvee::executor {
namespace {

constexpr int kMaxScriptDepth = 5;
constexpr size_t kScriptLineLimit = 255;
constexpr std::string_view kBlanks = " \t";

struct OpenFile {
    Descriptor descriptor;
    uint64_t size;
};

OpenFile open_for_exec(const Location& location) {
    const int directory = location.directory;
    const char* path = location.path.c_str();
    struct stat status{};
    if (fstatat(directory, path, &status, location.flags) != 0) throw ExecError{errno, {}};
    if (S_ISLNK(status.st_mode)) throw ExecError{ELOOP, {}};
    if (!S_ISREG(status.st_mode)) throw ExecError{EACCES, "it is not a regular file"};
    if (faccessat(directory, path, X_OK, AT_EACCESS | location.flags) != 0) throw ExecError{errno, {}};

    constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    Descriptor file(*path == 0 ? open(link_to(directory).c_str(), kFlags) : openat(directory, path, kFlags));
    if (!file) throw ExecError{errno, errno == EACCES ? "mvee must be able to read it" : ""};
    // The name may have come to mean another file, perhaps one of the monitor's.
    struct stat opened{};
    if (fstat(file.get(), &opened) != 0 || !S_ISREG(opened.st_mode) || (opened.st_mode & 0111) == 0)
        throw ExecError{EACCES, {}};
    return {std::move(file), static_cast<uint64_t>(opened.st_size)};
}

OpenFile open_interpreter(const std::string& path) {
    try {
        return open_for_exec({path});
    } catch (const ExecError& failure) {
        throw ExecError{failure.error, fmt::format("its interpreter {}: {}", path, std::strerror(failure.error))};
    }
}

// The interpreter that a #! line names, and its one argument if it has any. Empty for another kind of file.
std::vector<std::string> read_script_line(int fd) {
    std::array<char, kScriptLineLimit + 1> start{};
    if (pread(fd, start.data(), kScriptLineLimit, 0) < 2 || start[0] != '#' || start[1] != '!') return {};
    std::string_view line(&start[2]);
    const bool is_cut = line.size() == kScriptLineLimit - 2 && line.find('\n') == std::string_view::npos;
    line = line.substr(0, line.find('\n'));
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    const size_t end = line.find_first_of(kBlanks);
    if (line.empty() || (is_cut && end == std::string_view::npos))
        throw ExecError{ENOEXEC, "its #! line names no program"};
    line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
    if (end >= line.size()) return {std::string(line)};
    return {std::string(line.substr(0, end)), std::string(line.substr(line.find_first_not_of(kBlanks, end)))};
}

Program::Version load_version(const OpenFile& file, uint64_t start) {
    const auto executable = read_executable(file.descriptor.get(), start, file.size);
    if (!executable) throw ExecError{ENOEXEC, "it is not a whole x86-64 program"};
    Program::Version version{Descriptor(fcntl(file.descriptor.get(), F_DUPFD_CLOEXEC, 0)), {}, {executable->image, {}}};
    if (!version.file) throw ExecError{errno, {}};
    if (executable->interpreter.empty()) return version;

    OpenFile interpreter = open_interpreter(executable->interpreter);
    const auto loader = read_executable(interpreter.descriptor.get(), 0, interpreter.size);
    if (!loader) throw ExecError{ELIBBAD, {}};
    version.interpreter = std::move(interpreter.descriptor);
    version.images.interpreter = loader->image;
    return version;
}

std::string name_of(const Location& location) {
    if (location.directory == AT_FDCWD || location.path.starts_with('/')) return location.path;
    return fmt::format("/dev/fd/{}{}{}", location.directory, location.path.empty() ? "" : "/", location.path);
}

}  // namespace

Program load_program(const Location& location, std::string arguments, std::string environment) {
    Program program{name_of(location), {}, std::move(arguments), std::move(environment), {}};
    if (program.arguments.empty()) program.arguments.push_back('\0');
    OpenFile file = open_for_exec(location);
    program.path = program.name;

    for (int depth = 0;; ++depth) {
        program.executed_files.push_back(read_link(link_to(file.descriptor.get())));
        const std::vector<std::string> words = read_script_line(file.descriptor.get());
        if (words.empty()) break;
        if (depth == kMaxScriptDepth) throw ExecError{ELOOP, {}};
        // The interpreter could not open the script.
        if (program.name != location.path && fcntl(location.directory, F_GETFD) == FD_CLOEXEC)
            throw ExecError{ENOENT, {}};
        program.arguments.replace(0, program.arguments.find('\0'), program.path);
        for (auto word = words.rbegin(); word != words.rend(); ++word) program.arguments.insert(0, *word + '\0');
        program.path = words.front();
        file = open_interpreter(program.path);
    }
    if (!program.executed_files.back().empty()) program.path = program.executed_files.back();

    const bundle::Contents bundle = bundle::read_variants(file.descriptor.get());
    if (bundle.damaged) throw ExecError{ENOEXEC, "its embedded variants are damaged"};
    program.versions.push_back(load_version(file, 0));
    for (size_t index = 1; index < std::min(bundle.variants.size(), kMaxVariants); ++index) {
        program.versions.push_back(load_version(file, bundle.variants[index].offset));
    }
    return program;
}

}  // namespace mvee::executor
