// The parent of all variants. It serves the executors' orders, and ends the whole program on an alarm.
#pragma once

#include <optional>

#include "monitor/report/reporter.h"
#include "monitor/supervisor/forks.h"
#include "monitor/supervisor/listeners.h"
#include "monitor/supervisor/loans.h"
#include "monitor/supervisor/recorder.h"
#include "monitor/supervisor/status.h"

namespace mvee::supervisor {

class Supervisor {
public:
    explicit Supervisor(Descriptor first_socket);

    // Returns when the program's last process has ended.
    void run();
    [[noreturn]] void fail(std::string_view message);

private:
    struct Executor {
        pid_t id = 0;
        Descriptor socket;
        std::shared_ptr<Group> group;
        uint64_t birth = 0;
    };

    void watch(int fd);
    void add_executor(Executor executor);
    void add_group(const std::shared_ptr<Group>& group);
    void release_group(Executor& executor);
    void remove_executor(int socket);
    void serve(int fd);
    void serve_keeper();

    void serve_executor(Executor& executor);
    void obey(Executor& executor, const ConfigureOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const StartOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const ForkOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const LendOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const KickOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const IdentifyOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const JudgeOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const BindOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const ListenOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const TraceOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const RefusalOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const AlarmOrder& order, std::span<Descriptor> files);
    void obey(Executor& executor, const FailOrder& order, std::span<Descriptor> files);

    void serve_variant(int socket);
    void reap();
    void note_death(pid_t id, int status);
    void record_alarm(const Group& group, const log::Outcome& outcome);
    [[noreturn]] void raise(const Group& group, pid_t executor, const Alarm& alarm);
    void dismiss_executors(int status) const;
    [[noreturn]] void stop_program(int status);

    ConfigureOrder configuration_{};
    report::Reporter reporter_;
    Descriptor events_, child_signals_;
    AgentFactory agents_;
    bool wants_spares_ = false;
    std::map<int, Executor> executors_;  // By socket.
    std::map<int, std::weak_ptr<Group>> agent_sockets_;
    uint64_t births_ = 0;
    Forks forks_;
    Loans loans_;
    std::optional<Recorder> recorder_;
    Descriptor keeper_, status_listener_;
    Listeners listeners_;
    Status status_;
};

}  // namespace mvee::supervisor
