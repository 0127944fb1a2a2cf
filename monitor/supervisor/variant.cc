#include "monitor/supervisor/variant.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/supervisor/filter.h"

namespace mvee::supervisor {
namespace {

struct Spawn {
    int agent_file, socket;
    pid_t supervisor;
    int error;
};

// Runs in the supervisor's memory, while the supervisor waits.
int become_agent(void* argument) {
    auto& spawn = *static_cast<Spawn*>(argument);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != spawn.supervisor) return 1;
    dup2(spawn.socket, kAgentSocket);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
    const std::array<const char*, 2> arguments{"mvee-variant", nullptr};
    fexecve(spawn.agent_file, const_cast<char* const*>(arguments.data()), const_cast<char* const*>(&arguments[1]));
    spawn.error = errno;
    return 1;
}

}  // namespace

void Variant::signal(int number) const {
    if (id != 0) kill(id, number);
}

void Variant::send(Bytes message, std::span<const int> descriptors) const {
    if (send_message(socket.get(), {message}, descriptors, MSG_DONTWAIT) || errno == EPIPE || errno == ECONNRESET)
        return;
    if (errno != EAGAIN) throw std::system_error(errno, std::generic_category(), "cannot reach a variant");
    signal(SIGKILL);
}

Group::~Group() {
    for (const Variant& variant : variants) variant.signal(SIGKILL);
}

void Group::attach(uint64_t number, std::span<const Descriptor> files) {
    channel = number;
    log = Mapping(sizeof(Log), PROT_READ, MAP_SHARED, files[0].get());
    first_ring = Mapping(kPageSize, PROT_READ, MAP_SHARED, files[1].get());
}

AgentFactory::AgentFactory() {
    const std::string path = installed("lib/mvee/mvee-agent");
    agent_file_ = Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!agent_file_) throw Failure("cannot open " + path + ": " + std::strerror(errno));
    filter_ = compile_filter();
}

Variant AgentFactory::spawn() {
    auto [ours, theirs] = make_socket_pair();
    Variant variant{.id = 0, .socket = std::move(ours)};
    variant.send(std::as_bytes(std::span(filter_)));

    Spawn spawn{agent_file_.get(), theirs.get(), getpid(), 0};
    alignas(16) std::array<std::byte, 32 * kKiB> stack;
    variant.id = checked(clone(become_agent, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn),
                         "cannot start a variant");
    if (spawn.error != 0) throw std::system_error(spawn.error, std::generic_category(), "cannot execute the agent");
    return variant;
}

}  // namespace mvee::supervisor
