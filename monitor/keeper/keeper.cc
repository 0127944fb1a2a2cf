#include "monitor/keeper/keeper.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>

#include "monitor/base/files.h"
#include "monitor/base/messages.h"
#include "monitor/executor/signals.h"
#include "monitor/keeper/generation.h"
#include "monitor/report/text.h"

namespace mvee::keeper {
namespace {

// Each restart gives an attacker another guess, so guesses get dearer until the program has had some peace.
constexpr Duration kFirstBackOff = 100ms, kLongestBackOff = 30s, kPeace = 60s;
// How long the rest of a program may outlive its first process before it counts as a daemon.
constexpr Duration kDaemonDelay = 250ms;
constexpr Duration kLongestStartUp = 5s;
constexpr Duration kNever = Duration::max();

class Keeper {
public:
    Keeper(executor::Job job, const Plan& plan) : job_(std::move(job)), original_programs_(job_.programs), plan_(plan) {
        sigset_t taken;
        sigfillset(&taken);
        for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&taken, signal);
        sigprocmask(SIG_BLOCK, &taken, &mask_);
        signal(SIGCHLD, SIG_DFL);
        signals_ = Descriptor(checked(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "cannot create a signalfd"));
    }

    [[noreturn]] void run() {
        for (;;) {
            advance(read_clock());
            await_event();
        }
    }

private:
    void start() {
        std::vector<int> own{signals_.get()};
        if (old_ && old_->supervisor) own.push_back(old_->supervisor.get());
        current_ = start_generation(job_, listeners_, own, mask_);
        start_at_ = kNever;
        refresh_at_ = plan_.refresh_interval == Duration{} ? kNever : read_clock() + plan_.refresh_interval;
    }

    void prepare_fresh_program() try {
        if (original_programs_.size() != 1) return;
        const auto fresh = diversify(original_programs_.front());
        if (!fresh) return;
        remove_fresh_program();
        job_.programs = {*fresh};
    } catch (const std::exception& error) {
        report::say(fmt::format("{}; the next generation gets new addresses only", report::escape(error.what())));
    }

    void remove_fresh_program() const {
        std::error_code ignored;
        if (job_.programs != original_programs_)
            remove_all(std::filesystem::path(job_.programs.front()).parent_path(), ignored);
    }

    // What the generation has not asked for again, the program no longer listens on.
    void drop_unused_listeners(const Generation& generation) {
        if (generation.listens_on.empty() || generation.verdict) return;
        std::erase_if(listeners_,
                      [&](const auto& entry) { return std::ranges::count(generation.listens_on, entry.first) == 0; });
    }

    void begin_refresh(Generation& generation) {
        prepare_fresh_program();
        drop_unused_listeners(generation);
        old_ = std::exchange(current_, std::nullopt);
        refresh_at_ = daemon_at_ = kNever;
        stop_old_at_ = read_clock() + (plan_.overlaps ? kLongestStartUp : Duration{});
        if (plan_.overlaps) start();
    }

    void retire_old(Generation& old, Duration now) {
        const bool is_replaced =
            current_ && !old.listens_on.empty() && current_->listens_on.size() >= old.listens_on.size();
        if (stop_old_at_ != kNever && (now >= stop_old_at_ || is_replaced)) {
            old.signal(plan_.stop_signal);
            stop_old_at_ = kNever;
            end_old_at_ = now + plan_.grace;
        }
        if (now >= end_old_at_) {
            old.supervisor = {};
            end_old_at_ = kNever;
        }
        if (!old.is_over()) return;
        if (!current_ && is_stopping_) leave(old);
        if (old.verdict == Notice::Alarm) ++job_.earlier_alarms;
        if (old.verdict == Notice::Alarm && !plan_.restarts) leave(old);
        old_.reset();
        stop_old_at_ = end_old_at_ = kNever;
        if (!current_ && start_at_ == kNever) start_at_ = now;
    }

    void restart(const Generation& generation, Duration now) {
        ++job_.earlier_alarms;
        if (now - generation.started >= kPeace) back_off_ = {};
        if (back_off_ != Duration{}) report::say(fmt::format("restarting in {} ms", back_off_ / 1ms));
        start_at_ = now + back_off_;
        back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kLongestBackOff);
        refresh_at_ = daemon_at_ = kNever;
        current_.reset();
    }

    // Whoever started mvee waits for its end, as for that of the daemon's parent.
    void follow_daemon(const Generation& generation) {
        daemon_at_ = kNever;
        if (std::exchange(is_daemon_, true)) return;
        if (checked(fork(), "cannot follow the program into the background") != 0) end_like(generation);
        setsid();
        report::release_pipes();
    }

    void watch_current(Generation& generation, Duration now) {
        if (generation.status && generation.verdict == Notice::Alarm && plan_.restarts && !is_stopping_) {
            restart(generation, now);
        } else if (generation.is_over()) {
            if (!old_) leave(generation);
        } else if (generation.verdict) {
            refresh_at_ = daemon_at_ = kNever;
        } else if (now >= daemon_at_) {
            // A container ends with its first process.
            if (getpid() == 1) leave(generation);
            follow_daemon(generation);
        } else if (now >= refresh_at_ && !old_ && !is_stopping_) {
            begin_refresh(generation);
        }
    }

    void advance(Duration now) {
        if (old_) retire_old(*old_, now);
        if (current_) watch_current(*current_, now);
        if (!current_ && !old_ && is_stopping_) {
            remove_fresh_program();
            _exit(kStatusAlarm);
        }
        if (now >= start_at_ && !is_stopping_) start();
    }

    [[noreturn]] static void end_like(const Generation& generation) {
        const int status = generation.status.value_or(0);
        if (generation.verdict) _exit(generation.verdict == Notice::Alarm ? kStatusAlarm : kStatusFailure);
        if (WIFSIGNALED(status)) executor::die_of(WTERMSIG(status));
        _exit(WEXITSTATUS(status));
    }

    [[noreturn]] void leave(const Generation& generation) const {
        remove_fresh_program();
        end_like(generation);
    }

    void await_event() {
        const auto socket_of = [](const std::optional<Generation>& generation) {
            return generation ? generation->supervisor.get() : -1;
        };
        std::array<pollfd, 3> entries{
            {{signals_.get(), POLLIN, 0}, {socket_of(current_), POLLIN, 0}, {socket_of(old_), POLLIN, 0}}};
        const bool may_refresh = !old_ && !is_stopping_;
        const Duration next = std::min({is_stopping_ ? kNever : start_at_, may_refresh ? refresh_at_ : kNever,
                                        daemon_at_, stop_old_at_, end_old_at_});
        const timespec timeout = to_timespec(std::max(next - read_clock(), Duration{}));
        ppoll(entries.data(), entries.size(), next == kNever ? nullptr : &timeout, nullptr);
        if (current_ && entries[1].revents != 0) take_notice(*current_);
        if (old_ && entries[2].revents != 0) take_notice(*old_);
        for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) take_signal(info);
    }

    void take_notice(Generation& generation) {
        Notice notice{};
        std::vector<Descriptor> files;
        if (receive_message(generation.supervisor.get(), std::as_writable_bytes(std::span(&notice, 1)), files) <= 0) {
            generation.supervisor = {};
        } else if (notice != Notice::Listens) {
            generation.verdict = notice;
        } else if (!files.empty() && listeners_.size() < kMaxKeptListeners) {
            listeners_[generation.listens_on.emplace_back(inode_of(files[0].get()))] = std::move(files[0]);
        }
    }

    void take_signal(const signalfd_siginfo& info) {
        const int signal = static_cast<int>(info.ssi_signo);
        if (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT) is_stopping_ = true;
        if (signal == SIGCHLD) {
            reap();
        } else if (info.ssi_code != SI_KERNEL && info.ssi_pid != static_cast<uint32_t>(getpid())) {
            // A terminal signals the whole group by itself.
            if (current_) current_->signal(signal);
            if (old_ && is_stopping_) old_->signal(signal);
        }
    }

    void reap() {
        for (int status = 0, id = 0; (id = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (old_ && old_->first_process == id) old_->status = status;
            if (!current_ || current_->first_process != id) continue;
            current_->status = status;
            daemon_at_ = read_clock() + kDaemonDelay;
        }
    }

    executor::Job job_;
    std::vector<std::string> original_programs_;
    Plan plan_;
    sigset_t mask_{};
    Descriptor signals_;
    Listeners listeners_;
    std::optional<Generation> current_, old_;
    Duration start_at_{}, refresh_at_ = kNever, daemon_at_ = kNever, stop_old_at_ = kNever, end_old_at_ = kNever;
    Duration back_off_{};
    bool is_stopping_ = false, is_daemon_ = false;
};

}  // namespace

void keep(const executor::Job& job, const Plan& plan) { Keeper(job, plan).run(); }

}  // namespace mvee::keeper
