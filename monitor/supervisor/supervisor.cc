#include "monitor/supervisor/supervisor.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "monitor/base/failure.h"
#include "monitor/base/host.h"
#include "monitor/protocol/keeper_messages.h"
#include "monitor/report/backtrace.h"
#include "monitor/report/text.h"

namespace mvee::supervisor {
namespace {

constexpr int kRecordingDelayInMilliseconds = 200;

bool has_hung_up(int socket) {
    pollfd entry{socket, POLLRDHUP, 0};
    return poll(&entry, 1, 0) == 1;
}

}  // namespace

Supervisor::Supervisor(Descriptor first_socket)
    : events_(checked(epoll_create1(EPOLL_CLOEXEC), "cannot create an epoll")) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    child_signals_ =
        Descriptor(checked(signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), "cannot create a signalfd"));
    watch(child_signals_.get());
    add_executor({0, std::move(first_socket), nullptr});
}

void Supervisor::watch(int fd) {
    epoll_event event{EPOLLIN, {.fd = fd}};
    checked(epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event), "cannot watch a socket");
}

void Supervisor::add_executor(Executor executor) {
    executor.birth = ++births_;
    const int socket = executor.socket.get();
    watch(socket);
    executors_.emplace(socket, std::move(executor));
}

void Supervisor::add_group(const std::shared_ptr<Group>& group) {
    for (const Variant& variant : group->variants) {
        watch(variant.socket.get());
        agent_sockets_[variant.socket.get()] = group;
    }
}

void Supervisor::release_group(Executor& executor) {
    const std::shared_ptr<Group> group = std::move(executor.group);
    if (!group || std::ranges::any_of(executors_, [&](const auto& other) { return other.second.group == group; }))
        return;
    status_.finished += group->call_counts();
    if (!recorder_) return;
    recorder_->take_records();
    recorder_->add({log::RecordKind::End, group->channel, {}, {}});
}

void Supervisor::remove_executor(int socket) {
    release_group(executors_.at(socket));
    // A child that is being forked may still hold the socket's other end, and closing would not end the watch.
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, socket, nullptr);
    executors_.erase(socket);
    const auto is_in_first_session = [&](const auto& entry) {
        return getsid(entry.second.id) == configuration_.session;
    };
    if (!executors_.empty() && std::ranges::none_of(executors_, is_in_first_session)) reporter_.release_pipe();
}

void Supervisor::serve_keeper() {
    int signal = 0;
    if (recv(keeper_.get(), &signal, sizeof signal, MSG_DONTWAIT) <= 0) stop_program(kStatusFailure);
    // The first process is gone, so the signal is for the oldest of those that it has left.
    const auto oldest = std::ranges::min_element(executors_, {}, [](const auto& entry) { return entry.second.birth; });
    kill(oldest->second.id, signal);
}

void Supervisor::serve(int fd) {
    if (fd == child_signals_.get()) {
        reap();
    } else if (const auto executor = executors_.find(fd); executor != executors_.end()) {
        serve_executor(executor->second);
    } else if (recorder_ && fd == recorder_->socket()) {
        if (!recorder_->take_records()) epoll_ctl(events_.get(), EPOLL_CTL_DEL, fd, nullptr);
    } else if (fd == keeper_.get()) {
        serve_keeper();
    } else if (fd == status_listener_.get()) {
        std::vector<const Group*> groups;
        for (const auto& [socket, other] : executors_) {
            if (other.group && pid_of_channel(other.group->channel) == other.id) groups.push_back(other.group.get());
        }
        send_status(fd, status_, groups);
    } else {
        serve_variant(fd);
    }
}

void Supervisor::run() {
    while (!executors_.empty()) {
        epoll_event event{};
        const int timeout = recorder_ && recorder_->has_unwritten() ? kRecordingDelayInMilliseconds : -1;
        if (epoll_wait(events_.get(), &event, 1, wants_spares_ ? 0 : timeout) == 1) {
            serve(event.data.fd);
        } else if (wants_spares_) {
            wants_spares_ = agents_.prepare_spare(configuration_.variant_count);
        } else if (recorder_) {
            recorder_->flush();
        }
    }
    if (recorder_) recorder_->finish({});
    keeper_ = {};
    // Variants that outlived their parent would stay as zombies where nobody reaps orphans.
    forks_ = {};
    agents_.dismiss_spares();
    for (int status = 0, id = 0; (id = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status)) kill(id, SIGKILL);
    }
}

void Supervisor::serve_variant(int socket) {
    const std::shared_ptr<Group> group = agent_sockets_[socket].lock();
    PatchRequest request{};
    const ssize_t size = group ? recv(socket, &request, sizeof request, MSG_DONTWAIT) : 0;
    if (size == 0) epoll_ctl(events_.get(), EPOLL_CTL_DEL, socket, nullptr);
    if (size <= 0) return;
    const auto sender =
        std::ranges::find(group->variants, socket, [](const Variant& variant) { return variant.socket.get(); });
    if (sender != group->variants.end()) sender->send(bytes_of(loans_.plan_patch(request)));
}

void Supervisor::reap() {
    signalfd_siginfo info{};
    if (read(child_signals_.get(), &info, sizeof info) < 0) return;
    for (int status = 0, id = 0; (id = waitpid(-1, &status, __WALL | WNOHANG)) > 0;) {
        if (WIFSTOPPED(status)) {
            forks_.note_stop(id, status);
        } else {
            note_death(id, status);
        }
    }
}

void Supervisor::note_death(pid_t id, int status) {
    forks_.note_death(id);
    agents_.note_death(id);
    for (auto& [socket, executor] : executors_) {
        if (!executor.group) continue;
        std::vector<Variant>& variants = executor.group->variants;
        const auto dead = std::ranges::find(variants, id, &Variant::id);
        if (dead == variants.end()) continue;
        dead->id = 0;
        if (has_hung_up(socket)) continue;
        if (WIFEXITED(status) && WEXITSTATUS(status) == kAgentOutOfResources) {
            fail(
                "a variant could not go on: memory, processes or descriptors have run out, or the host forbids "
                "something");
        }
        Alarm alarm{};
        alarm.cause = AlarmCause::Death;
        alarm.suspects = variant_bit(dead - variants.begin());
        alarm.death_status = status;
        raise(*executor.group, executor.id, alarm);
    }
}

void Supervisor::record_alarm(const Group& group, const log::Outcome& outcome) {
    if (!recorder_) return;
    recorder_->take_records();
    // The executor has not seen a death coming, so the end of its log is still unsaved.
    const Log& shared = group.log.as<Log>();
    if (const uint64_t start = shared.recorded, end = shared.written;
        AlarmCause(outcome.cause) == AlarmCause::Death && start < end) {
        std::vector<std::byte> payload(sizeof(log::Milestone));
        for_each_piece(
            shared.bytes, start, std::min(end - start, kLogCapacity),
            [&](const std::byte* piece, size_t size, size_t) { payload.insert(payload.end(), piece, piece + size); });
        recorder_->add({log::RecordKind::Log, group.channel, {}, payload});
    }
    recorder_->finish(outcome);
}

void Supervisor::raise(const Group& group, pid_t executor, const Alarm& alarm) {
    // Without variants the program can do nothing more, however long the report takes.
    for (const auto& [socket, other] : executors_) {
        if (!other.group) continue;
        for (const Variant& variant : other.group->variants) variant.signal(SIGSTOP);
    }
    // A restart need not wait for the report.
    if (keeper_) {
        send_message(keeper_.get(), {bytes_of(Notice::Alarm)}, {}, MSG_DONTWAIT);
        dismiss_executors(kStatusAlarm);
    }
    std::vector<report::Backtrace> backtraces;
    for (size_t index = 0; index < group.variants.size(); ++index) {
        const Variant& variant = group.variants[index];
        backtraces.push_back(report::trace_back(variant.id, alarm.registers_addresses[index], variant.start_in_file,
                                                [&](ino_t inode) { return loans_.find_code(inode); }));
    }
    reporter_.alarm(executor, alarm, backtraces);
    const log::Outcome outcome{1, static_cast<uint32_t>(alarm.cause), group.channel, alarm.position};
    record_alarm(group, outcome);

    if (!configuration_.replays) stop_program(kStatusAlarm);
    const bool is_same = outcome == configuration_.replayed_outcome;
    report::say(is_same ? "replay: this is the recorded alarm"
                        : "replay: the outcome differs: this alarm is not in the recording");
    stop_program(is_same ? kStatusSameOutcome : kStatusOtherOutcome);
}

void Supervisor::fail(std::string_view message) {
    reporter_.failure(message);
    report::say(advise_on_host());
    if (recorder_) recorder_->flush();
    if (keeper_) send_message(keeper_.get(), {bytes_of(Notice::Failure)}, {}, MSG_DONTWAIT);
    stop_program(kStatusFailure);
}

void Supervisor::dismiss_executors(int status) const {
    for (const auto& [socket, executor] : executors_) {
        send_message(socket, {bytes_of(Answer{status})}, {}, MSG_DONTWAIT);
        if (executor.id != 0 && !configuration_.replays && !has_hung_up(socket)) kill(executor.id, SIGCONT);
    }
}

void Supervisor::stop_program(int status) {
    dismiss_executors(status);
    executors_.clear();
    _exit(status);
}

}  // namespace mvee::supervisor
