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
#include "monitor/base/files.h"
#include "monitor/report/backtrace.h"
#include "monitor/supervisor/judge.h"
#include "monitor/supervisor/layouts.h"

namespace mvee::supervisor {
namespace {

void answer(int socket, const Answer& answer, std::span<const int> descriptors = {}) {
    send_message(socket, {bytes_of(answer)}, descriptors, MSG_DONTWAIT);
}

// Calls `visit` with the order that a message holds.
template <typename... Orders, typename Visitor>
void visit_order(Bytes message, Visitor visit) {
    Order kind{};
    std::memcpy(&kind, message.data(), sizeof kind);
    const auto try_order = [&]<typename T>(std::type_identity<T>) {
        if (kind != T::kOrder || message.size() != sizeof kind + sizeof(T)) return false;
        visit(*reinterpret_cast<const T*>(message.data() + sizeof kind));
        return true;
    };
    if (!(try_order(std::type_identity<Orders>{}) || ...))
        throw Failure("mvee and its supervisor are of different builds");
}

void expect_files(std::span<Descriptor> files, size_t count) {
    if (files.size() < count) throw Failure("the supervisor has run out of descriptors");
}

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

void Supervisor::remove_executor(int socket) {
    // A child that is being forked may still hold the socket's other end, and closing would not end the watch.
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, socket, nullptr);
    executors_.erase(socket);
    const auto is_in_first_session = [&](const auto& entry) {
        return getsid(entry.second.id) == configuration_.session;
    };
    if (!executors_.empty() && std::ranges::none_of(executors_, is_in_first_session)) reporter_.release_pipe();
}

void Supervisor::run() {
    agents_.emplace();
    while (!executors_.empty()) {
        epoll_event event{};
        if (epoll_wait(events_.get(), &event, 1, -1) != 1) continue;
        if (event.data.fd == child_signals_.get()) {
            reap();
        } else if (const auto executor = executors_.find(event.data.fd); executor != executors_.end()) {
            serve_executor(executor->second);
        } else {
            serve_variant(event.data.fd);
        }
    }
    // Variants that outlived their parent would stay as zombies where nobody reaps orphans.
    forks_ = {};
    for (int status = 0, id = 0; (id = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status)) kill(id, SIGKILL);
    }
}

void Supervisor::serve_executor(Executor& executor) {
    alignas(8) std::array<std::byte, sizeof(Order) + sizeof(StartOrder)> buffer;
    std::vector<Descriptor> files;
    const ssize_t size = receive_message(executor.socket.get(), buffer, files, MSG_DONTWAIT);
    if (size == 0) remove_executor(executor.socket.get());
    if (size <= 0) return;
    visit_order<ConfigureOrder, StartOrder, ForkOrder, LendOrder, KickOrder, IdentifyOrder, JudgeOrder, RefusalOrder,
                AlarmOrder, FailOrder>(Bytes(buffer).first(size),
                                       [&](const auto& order) { obey(executor, order, files); });
}

void Supervisor::obey(Executor& executor, const ConfigureOrder& order, std::span<Descriptor> files) {
    configuration_ = order;
    executor.id = order.executor;
    reporter_.configure(files.empty() ? Descriptor() : std::move(files.front()), order.shows_contents);
}

void Supervisor::obey(Executor& executor, const StartOrder& order, std::span<Descriptor> files) {
    const std::vector<StartMessage> messages =
        draw_layouts(order, configuration_.variant_count, configuration_.patches_calls);
    auto group = std::make_shared<Group>();
    group->executor = executor.id;
    std::swap(executor.group, group);
    group.reset();

    size_t next_file = 1;
    const auto take_file = [&] {
        expect_files(files, next_file + 1);
        return files[next_file++].get();
    };
    for (const StartMessage& message : messages) {
        Variant& variant = executor.group->variants.emplace_back(agents_->spawn());
        variant.window = message.window;
        variant.layout = message.layout;
        variant.start_in_file = message.program.start_in_file;
        variant.send(bytes_of(message), std::array{take_file(), files[0].get()});
        loans_.lend({&variant, 1}, take_file(), true, variant.start_in_file);
        if (message.interpreter.segment_count != 0) loans_.lend({&variant, 1}, take_file(), true);
    }
    add_group(executor.group);
}

void Supervisor::obey(Executor& executor, const ForkOrder& order, std::span<Descriptor> files) {
    expect_files(files, order.borrows_variants ? 1 : 2 + configuration_.variant_count);
    Executor child{order.child, std::move(files[0]), executor.group};
    if (!order.borrows_variants) {
        child.group = forks_.begin(executor.group, files.subspan(1));
        child.group->executor = child.id;
        add_group(child.group);
    }
    add_executor(std::move(child));
}

void Supervisor::obey(Executor& executor, const LendOrder& order, std::span<Descriptor> files) {
    expect_files(files, 1);
    loans_.lend(executor.group->variants, files[0].get(), order.may_hold_code);
}

void Supervisor::obey(Executor& executor, const KickOrder& order, std::span<Descriptor>) {
    const std::vector<Variant>& variants = executor.group->variants;
    for (size_t index = 0; index < variants.size(); ++index) {
        if ((order.variants & variant_bit(index)) != 0) variants[index].signal(kKickSignal);
    }
}

void Supervisor::obey(Executor& executor, const IdentifyOrder&, std::span<Descriptor>) {
    Answer identities{};
    std::ranges::transform(executor.group->variants, identities.variants.begin(), &Variant::id);
    answer(executor.socket.get(), identities);
}

void Supervisor::obey(Executor& executor, const JudgeOrder&, std::span<Descriptor> files) {
    expect_files(files, 1);
    const Judgement judgement = judge(files[0].get(), executor.id);
    files[0] = {};
    if (judgement != Judgement::Maps && judgement != Judgement::DetailedMaps) {
        answer(executor.socket.get(), {0, judgement, {}});
        return;
    }
    const Descriptor text =
        make_memory_file(describe_memory(executor.group->variants.front(), judgement == Judgement::DetailedMaps));
    answer(executor.socket.get(), {0, judgement, {}}, std::array{text.get()});
}

void Supervisor::obey(Executor& executor, const RefusalOrder& order, std::span<Descriptor>) {
    reporter_.refusal(executor.id, order);
    answer(executor.socket.get(), {});
}

void Supervisor::obey(Executor& executor, const AlarmOrder& order, std::span<Descriptor>) {
    raise(*executor.group, executor.id, order.alarm);
}

void Supervisor::obey(Executor&, const FailOrder& order, std::span<Descriptor>) { fail(order.message.data()); }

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
    for (auto& [socket, executor] : executors_) {
        if (!executor.group) continue;
        std::vector<Variant>& variants = executor.group->variants;
        const auto dead = std::ranges::find(variants, id, &Variant::id);
        if (dead == variants.end()) continue;
        dead->id = 0;
        if (has_hung_up(socket)) continue;
        if (WIFEXITED(status) && WEXITSTATUS(status) == kAgentOutOfResources) {
            fail("a variant has run out of memory or processes, or this kernel lacks something; try `mvee doctor`");
        }
        Alarm alarm{};
        alarm.cause = AlarmCause::Death;
        alarm.suspects = variant_bit(dead - variants.begin());
        alarm.death_status = status;
        raise(*executor.group, executor.id, alarm);
    }
}

void Supervisor::raise(const Group& group, pid_t executor, const Alarm& alarm) {
    // Without variants the program can do nothing more, however long the report takes.
    for (const auto& [socket, other] : executors_) {
        if (!other.group) continue;
        for (const Variant& variant : other.group->variants) variant.signal(SIGSTOP);
    }
    std::vector<report::Backtrace> backtraces;
    for (size_t index = 0; index < group.variants.size(); ++index) {
        const Variant& variant = group.variants[index];
        backtraces.push_back(report::trace_back(variant.id, alarm.registers_addresses[index], variant.start_in_file));
    }
    reporter_.alarm(executor, alarm, backtraces);
    stop_program(kStatusAlarm);
}

void Supervisor::fail(std::string_view message) {
    reporter_.failure(message);
    stop_program(kStatusFailure);
}

void Supervisor::stop_program(int status) {
    for (const auto& [socket, executor] : executors_) {
        answer(socket, {status, {}, {}});
        if (executor.id != 0 && !has_hung_up(socket)) kill(executor.id, SIGCONT);
    }
    executors_.clear();
    _exit(status);
}

}  // namespace mvee::supervisor
