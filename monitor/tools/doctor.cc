#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <algorithm>

#include "monitor/base/files.h"
#include "monitor/base/host.h"
#include "monitor/tools/tools.h"

namespace mvee::tools {
namespace {

// Standard input is `input`, and the output is dropped.
bool succeeds(std::vector<std::string> words, std::string_view input = {}) {
    const Descriptor file = make_memory_file(input);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file.get(), STDIN_FILENO);
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

bool can_build() {
    std::string folder = std::filesystem::temp_directory_path() / "mvee-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return false;
    const bool works =
        succeeds({installed("bin/mvee-cc"), "-x", "c", "-", "-o", folder + "/trial"}, "int main(void) { return 0; }");
    std::filesystem::remove_all(folder);
    return works;
}

int count_cores() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void show(const Requirement& requirement, const char* if_missing) {
    fmt::print("{:<8}{}{}\n", requirement.is_met ? "ok" : if_missing, requirement.name,
               requirement.is_met ? "" : ": " + requirement.remedy);
}

}  // namespace

int examine_host() {
    std::vector<Requirement> needed = try_requirements();
    needed.push_back({"a trial run", succeeds({installed("bin/mvee"), "run", "--", "/bin/sh", "-c", "(:); :"}),
                      "see what `mvee run -- sh -c '(:); :'` says"});
    for (const Requirement& requirement : needed) show(requirement, "MISSING");
    show({fmt::format("cores ({})", count_cores()), count_cores() >= 2, "with one, computing takes twice as long"},
         "note");
    show({"toolchain", can_build(), "mvee-cc needs the packages clang-19, lld-19 and libclang-rt-19-dev"}, "note");
    return std::ranges::all_of(needed, &Requirement::is_met) ? 0 : 1;
}

}  // namespace mvee::tools
