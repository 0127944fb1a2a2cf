#include "monitor/corpus/job.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>

#include "monitor/base/failure.h"
#include "monitor/corpus/processes.h"
#include "monitor/report/text.h"

namespace mvee::corpus {
namespace {

using Streams = std::array<Descriptor, 3>;

std::pair<Descriptor, Descriptor> make_pipe() {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

[[noreturn]] void execute(std::vector<std::string> command, const Streams& streams, const Scratch& scratch) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = 0; fd < std::ssize(streams); ++fd) dup2(streams[fd].get(), fd);
    closefrom(STDERR_FILENO + 1);
    // The verdict must not depend on what the caller ignores or blocks.
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    const sigset_t none{};
    sigprocmask(SIG_SETMASK, &none, nullptr);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);

    std::vector<char*> words(command.size() + 1);
    for (size_t index = 0; index < command.size(); ++index) words[index] = command[index].data();
    if (chdir(scratch.path().c_str()) == 0) execv(words[0], words.data());
    report::say(report::escape("cannot execute " + command[0] + ": " + std::strerror(errno)));
    _exit(kStatusCannotExecute);
}

// Returns nothing if the owner of the Job has gone.
std::optional<int> wait_for(pid_t command, int control, int child_signals) {
    while (true) {
        int status = 0;
        for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == command) return status;
        }
        std::array<pollfd, 2> watched{{{control, POLLIN, 0}, {child_signals, POLLIN, 0}}};
        poll(watched.data(), watched.size(), -1);
        if (watched[0].revents != 0) {
            if (char request = 0; read(control, &request, 1) != 1) return std::nullopt;
            kill(command, SIGTERM);
        }
        signalfd_siginfo notice{};
        if (watched[1].revents != 0) checked(read(child_signals, &notice, sizeof notice), "cannot wait");
    }
}

// Only a child's pid cannot be reused behind our back. Its own children become ours when it dies.
void kill_descendants() {
    while (waitpid(-1, nullptr, WNOHANG) >= 0) {
        for (const pid_t child : children_of(getpid())) kill(child, SIGKILL);
        waitpid(-1, nullptr, 0);
    }
}

void keep(const std::vector<std::string>& command, Streams streams, const Scratch& scratch, int control) {
    setsid();
    checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt processes");
    signal(SIGCHLD, SIG_DFL);
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    const Descriptor child_signals(checked(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch signals"));

    const pid_t child = checked(fork(), "cannot start a process");
    if (child == 0) execute(command, streams, scratch);
    streams = {};
    const std::optional<int> status = wait_for(child, control, child_signals.get());
    kill_descendants();
    if (status) send(control, &*status, sizeof *status, MSG_NOSIGNAL);

    // The owner reads the folder until it hangs up, and may have been killed before it could clean up.
    for (char request = 0; read(control, &request, 1) == 1;) continue;
    std::error_code ignored;
    std::filesystem::remove_all(scratch.path(), ignored);
}

}  // namespace

Scratch::Scratch() {
    std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "mvee-corpus-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw Failure("cannot create " + name + ": " + std::strerror(errno));
    path_ = name;
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

Job::Job(const std::vector<std::string>& command, const Scratch& scratch) {
    Streams streams;
    std::tie(streams[STDIN_FILENO], input) = make_pipe();
    std::tie(output, streams[STDOUT_FILENO]) = make_pipe();
    std::tie(errors, streams[STDERR_FILENO]) = make_pipe();
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot create a socket");
    control_ = Descriptor(ends[0]);
    const Descriptor keepers_control(ends[1]);
    for (const Descriptor* ours : {&input, &output, &errors}) fcntl(ours->get(), F_SETFL, O_NONBLOCK);

    keeper_ = checked(fork(), "cannot start a process");
    if (keeper_ != 0) return;
    try {
        for (Descriptor* owners : {&input, &output, &errors, &control_}) *owners = {};
        keep(command, std::move(streams), scratch, keepers_control.get());
    } catch (const std::exception& error) {
        report::say(report::escape(error.what()));
    }
    _exit(0);
}

Job::~Job() {
    control_ = {};
    waitpid(keeper_, nullptr, 0);
}

int Job::read_wait_status() const {
    int status = 0;
    if (read(control_.get(), &status, sizeof status) != sizeof status) throw Failure("lost track of the program");
    return status;
}

void Job::ask_to_stop() const { send(control_.get(), "", 1, MSG_NOSIGNAL); }

}  // namespace mvee::corpus
