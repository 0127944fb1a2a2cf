#include "monitor/supervisor/judge.h"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "monitor/base/files.h"

namespace mvee::supervisor {
namespace {

// The first number on a path in procfs, and where the rest of the path begins.
struct ProcessPath {
    pid_t process = 0;
    std::vector<std::string> rest;
};

ProcessPath split(const std::filesystem::path& path) {
    ProcessPath parts;
    for (const std::string name : path) {
        const bool is_number = !name.empty() && std::ranges::all_of(name, [](char c) { return c >= '0' && c <= '9'; });
        if (parts.process != 0) {
            parts.rest.push_back(name);
        } else if (is_number) {
            std::from_chars(name.data(), name.data() + name.size(), parts.process);
        }
    }
    if (parts.rest.size() >= 2 && parts.rest[0] == "task") parts.rest.erase(parts.rest.begin(), parts.rest.begin() + 2);
    return parts;
}

}  // namespace

Judgement judge(int fd, pid_t executor) {
    const std::filesystem::path path = read_link(link_to(fd));
    struct statfs system{};
    if (path.empty() || fstatfs(fd, &system) != 0) return Judgement::Forbidden;
    if (system.f_type != PROC_SUPER_MAGIC) {
        return path.native().starts_with(fmt::format("/memfd:{}", kChannelName)) ? Judgement::Forbidden
                                                                                 : Judgement::Harmless;
    }
    // The name gains a suffix when its thread ends, and the file still reaches the process.
    const std::string name = path.filename().native().substr(0, path.filename().native().find(' '));
    if (name == "mem" || name == "kcore") return Judgement::Forbidden;

    const ProcessPath parts = split(path);
    if (parts.process != 0 && getsid(parts.process) == getpid()) return Judgement::Absent;
    if (parts.process != executor || parts.rest.size() != 1) return Judgement::Harmless;
    if (name == "maps") return Judgement::Maps;
    if (name == "smaps") return Judgement::DetailedMaps;
    if (name == "fd" || name == "fdinfo") return Judgement::Descriptors;
    if (name == "cmdline") return Judgement::CommandLine;
    if (name == "environ") return Judgement::Environment;
    // The executor's own would give addresses that mean nothing in a variant.
    return name == "auxv" ? Judgement::Absent : Judgement::Harmless;
}

std::string describe_memory(const Variant& variant, bool in_detail) {
    const Window& window = variant.window;
    std::istringstream lines(read_file(fmt::format("/proc/{}/{}", variant.id, in_detail ? "smaps" : "maps")));
    std::string text;
    bool is_shown = false;
    for (std::string line; std::getline(lines, line);) {
        uint64_t start = 0, end = 0;
        const char* const line_end = line.data() + line.size();
        const char* rest = std::from_chars(line.data(), line_end, start, 16).ptr;
        if (*rest != '-') {
            if (is_shown) text += line + '\n';
            continue;
        }
        rest = std::from_chars(rest + 1, line_end, end, 16).ptr;
        is_shown = window.contains(start) || end <= kWindowZoneStart;
        if (!is_shown) continue;
        const uint64_t shown = window.to_neutral(start);
        line = fmt::format("{:08x}-{:08x}{}", shown, shown + (end - start), rest);
        if (end == window.base + variant.layout.stack_top) line = fmt::format("{:<73}[stack]", line);
        if (start == window.base + variant.layout.heap) line = fmt::format("{:<73}[heap]", line);
        text += line + '\n';
    }
    return text;
}

}  // namespace mvee::supervisor
