#include "monitor/executor/supervisor_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/executor/limits.h"
#include "monitor/executor/signals.h"

namespace mvee::executor::supervisor {
namespace {

// Above what most programs use, and low enough to keep the table of descriptors small.
constexpr int kPreferredSocket = 1023;

int own_socket = -1, recording_socket = -1;
pid_t supervisor_id, first_executor;
ino_t error_stream;

// The socket signals whatever arrives on it, except while an answer is expected.
void set_alert(bool on) { fcntl(own_socket, F_SETFL, on ? O_ASYNC : 0); }

[[noreturn]] void end_without_supervisor() {
    constexpr std::string_view kMessage = "mvee: the supervisor has died, so the program was stopped\n";
    // In any other process, and in a daemon, that descriptor may well be one of the program's files.
    struct stat status{};
    if (getpid() == first_executor && fstat(STDERR_FILENO, &status) == 0 && status.st_ino == error_stream) {
        raw_syscall(SYS_write, STDERR_FILENO, kMessage.data(), kMessage.size());
    }
    _exit(kStatusFailure);
}

int hide(Descriptor socket, int wanted) {
    const RaisedLimit limit(RLIMIT_NOFILE);
    const int moved = fcntl(socket.get(), F_DUPFD_CLOEXEC, std::min<rlim_t>(wanted, limit.ceiling() - 2));
    return moved >= 0 ? moved : socket.release();
}

struct Launch {
    const char* path;
    int socket;
    int error;
    alignas(16) std::array<std::array<std::byte, 16 * kKiB>, 2> stacks;

    pid_t run_borrowing_memory(int (*function)(void*), size_t stack) {
        const pid_t child = clone(function, stacks[stack].data() + stacks[stack].size(), CLONE_VM | CLONE_VFORK, this);
        if (child < 0) error = errno;
        return child;
    }
};

int become_supervisor(void* argument) {
    auto& launch = *static_cast<Launch*>(argument);
    setsid();
    if (launch.socket == kSupervisorSocket) fcntl(kSupervisorSocket, F_SETFD, 0);
    dup2(launch.socket, kSupervisorSocket);
    const std::array<const char*, 2> arguments{"mvee-supervisor", nullptr};
    execve(launch.path, const_cast<char* const*>(arguments.data()), const_cast<char* const*>(&arguments[1]));
    launch.error = errno;
    return 1;
}

int start_orphan(void* argument) {
    supervisor_id = static_cast<Launch*>(argument)->run_borrowing_memory(become_supervisor, 1);
    return 0;
}

}  // namespace

void launch(const ConfigureOrder& configuration, std::span<const int> descriptors) {
    const std::string path = installed("lib/mvee/mvee-supervisor");
    auto [ours, theirs] = make_socket_pair();
    Launch launch;
    launch.path = path.c_str();
    launch.socket = theirs.get();
    launch.error = 0;
    if (const pid_t parent = launch.run_borrowing_memory(start_orphan, 0); parent > 0) waitpid(parent, nullptr, __WALL);
    if (launch.error != 0) throw Failure("cannot start " + path + ": " + std::strerror(launch.error));
    first_executor = getpid();
    error_stream = inode_of(STDERR_FILENO);
    adopt(std::move(ours));
    tell(configuration, descriptors);
}

void adopt(Descriptor socket) {
    const int wanted = own_socket >= 0 ? own_socket : kPreferredSocket;
    if (own_socket >= 0) close(own_socket);
    own_socket = hide(std::move(socket), wanted);
    fcntl(own_socket, F_SETOWN, getpid());
    fcntl(own_socket, F_SETSIG, kOwnSignal);
    set_alert(true);
    heed();
}

int socket() { return own_socket; }

void use(int socket) { own_socket = socket; }

bool is_hidden(int fd) { return fd >= 0 && (fd == own_socket || fd == recording_socket); }

bool vacate(int fd) {
    if (!is_hidden(fd)) return true;
    const RaisedLimit limit(RLIMIT_NOFILE);
    int moved = -1;
    for (int lowest = fd + 1; moved < 0 && lowest > 0; lowest /= 2) moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
    if (moved >= 0) close(std::exchange(fd == own_socket ? own_socket : recording_socket, moved));
    return moved >= 0;
}

void adopt_recording(Descriptor socket) { recording_socket = hide(std::move(socket), kPreferredSocket - 1); }

bool is_recording() { return recording_socket >= 0; }

void record(log::RecordKind kind, uint64_t channel, Bytes first, Bytes second, std::span<const int> files) {
    const log::RecordHeader header{kind, 0, 0, channel};
    if (is_recording() && !send_message(recording_socket, {bytes_of(header), first, second}, files)) {
        fail(std::string("cannot record: ") + std::strerror(errno));
    }
}

bool owns(pid_t target) { return target == -supervisor_id || (target > 0 && getsid(target) == supervisor_id); }

void send(Order order, Bytes body, std::span<const int> descriptors) {
    if (send_message(own_socket, {bytes_of(order), body}, descriptors)) return;
    if (errno != EPIPE && errno != ECONNRESET && order != Order::Fail) fail(std::strerror(errno));
    await_end();
}

Answer exchange(Order order, Bytes body, std::span<const int> descriptors, Descriptor* received) {
    set_alert(false);
    send(order, body, descriptors);
    Answer answer{};
    std::vector<Descriptor> files;
    if (receive_message(own_socket, std::as_writable_bytes(std::span(&answer, 1)), files) <= 0)
        end_without_supervisor();
    if (answer.exit_status) _exit(*answer.exit_status);
    if (received != nullptr && !files.empty()) *received = std::move(files.front());
    set_alert(true);
    heed();
    return answer;
}

void heed() {
    Answer answer{};
    long size = -ECONNRESET;
    while (size == -ECONNRESET)
        size = raw_syscall(SYS_recvfrom, own_socket, &answer, sizeof answer, MSG_PEEK | MSG_DONTWAIT);
    if (size == 0) end_without_supervisor();
    if (size > 0 && answer.exit_status) _exit(*answer.exit_status);
}

void await_end() {
    for (pollfd entry{own_socket, POLLIN, 0};; heed()) poll(&entry, 1, -1);
}

void fail(std::string_view message) {
    FailOrder order{};
    message.copy(order.message.data(), order.message.size() - 1);
    tell(order);
    await_end();
}

}  // namespace mvee::executor::supervisor
