// Started by `mvee run`, in a session of its own, with its socket as descriptor 3.
#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>

#include "monitor/supervisor/supervisor.h"

namespace {

// Nothing of the program's may stay open here, and variants inherit nothing but what they are given.
void drop_descriptors() {
    close_range(mvee::kSupervisorSocket + 1, ~0U, 0);
    fcntl(mvee::kSupervisorSocket, F_SETFD, FD_CLOEXEC);
    const bool has_error_stream = fcntl(STDERR_FILENO, F_GETFD) >= 0;
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    for (int count = has_error_stream ? 2 : 3; count > 0; --count) {
        if (open("/dev/null", O_RDWR) < 0) open("/", O_PATH);
    }
}

// Variants inherit these. The program's own limits are kept by its executor and its agents.
void set_limits() {
    const auto set = [](__rlimit_resource resource, rlim_t wanted) {
        rlimit limit{};
        getrlimit(resource, &limit);
        limit.rlim_cur = std::min(wanted, limit.rlim_max);
        setrlimit(resource, &limit);
    };
    for (const auto resource : {RLIMIT_NOFILE, RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_NPROC}) set(resource, RLIM_INFINITY);
    // A larger one would move the kernel's mappings, and so the agent, into the variants' windows.
    set(RLIMIT_STACK, 8 * mvee::kMiB);
    // No dump, not even to a pipe.
    set(RLIMIT_CORE, 1);
}

}  // namespace

int main() try {
    // A service manager signals every process of a unit, and means the program.
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    signal(SIGCHLD, SIG_DFL);
    drop_descriptors();
    set_limits();
    if (chdir("/") != 0) return 1;

    mvee::supervisor::Supervisor supervisor{mvee::Descriptor(mvee::kSupervisorSocket)};
    try {
        supervisor.run();
    } catch (const std::exception& error) {
        supervisor.fail(error.what());
    }
    _exit(0);
} catch (const std::exception& error) {
    mvee::report::Reporter().failure(error.what());
    return 1;
}
