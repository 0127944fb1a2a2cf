#include "monitor/keeper/generation.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <sys/socket.h>

#include "compiler-plugins/bundle/bundle.h"
#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/base/messages.h"
#include "monitor/report/text.h"

namespace mvee::keeper {
namespace {

// systemd names the process for which sockets and the watchdog are meant.
void pass_on_identity(pid_t keeper) {
    for (const char* variable : {"LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"}) {
        const char* value = std::getenv(variable);
        if (value != nullptr && value == std::to_string(keeper)) setenv(variable, std::to_string(getpid()).c_str(), 1);
    }
}

}  // namespace

void Generation::signal(int number) const {
    if (!status) {
        kill(first_process, number);
    } else if (supervisor) {
        send_message(supervisor.get(), {bytes_of(number)}, {}, MSG_DONTWAIT);
    }
}

Generation start_generation(executor::Job job, const Listeners& listeners, const std::vector<int>& own_descriptors,
                            const sigset_t& mask) {
    auto [ours, theirs] = make_socket_pair();
    const pid_t keeper = getpid();
    const pid_t child = checked(fork(), "cannot start the program");
    if (child != 0) return {child, {}, std::move(ours), {}, read_clock(), {}};

    ours = {};
    for (const int fd : own_descriptors) close(fd);
    job.settings.has_keeper = true;
    job.keeper_sockets = {theirs.release()};
    for (const auto& [inode, socket] : listeners) job.keeper_sockets.push_back(socket.get());
    pass_on_identity(keeper);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    try {
        executor::run(job);
    } catch (const std::exception& error) {
        _exit(report::say_failure(error));
    }
}

std::optional<std::filesystem::path> diversify(const std::string& name) {
    std::string program = executor::locate_program(name);
    if (bundle::read_variants(Descriptor(open(program.c_str(), O_RDONLY | O_CLOEXEC)).get()).variants.empty())
        return std::nullopt;

    std::string folder = std::filesystem::temp_directory_path() / "mvee-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr)
        throw std::system_error(errno, std::generic_category(), "cannot make a folder");
    std::string tool = installed("bin/mvee-diversify"), option = "-o";
    std::string fresh = std::filesystem::path(folder) / std::filesystem::path(program).filename();
    const std::array<char*, 5> arguments{tool.data(), program.data(), option.data(), fresh.data(), nullptr};
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, tool.c_str(), nullptr, nullptr, arguments.data(), environ) == 0) waitpid(child, &status, 0);
    if (status == 0) return fresh;
    std::filesystem::remove_all(folder);
    throw Failure("mvee diversify has failed");
}

}  // namespace mvee::keeper
