// A thread of the executor, which stands in for one thread of the program: it has that thread's id, mask and
// credentials, and makes its calls.
#pragma once

#include "monitor/base/clock.h"
#include "monitor/executor/call.h"
#include "monitor/executor/signals.h"

namespace mvee::executor {

// The result of a call that does not return, or that has been answered already.
inline constexpr long kNoResult = -4095;

class Twin {
public:
    // Marks a futex word on which the twin is about to sleep, so that a signal cannot be missed.
    class Sleep {
    public:
        explicit Sleep(std::atomic<uint32_t>& word);
        Sleep(const Sleep&) = delete;
        ~Sleep();

    private:
        std::atomic<uint32_t>& word_;
    };

    // Becomes the twin of the calling thread.
    explicit Twin(SignalSet mask);
    Twin(const Twin&) = delete;
    static Twin& current();

    pid_t id() const { return id_; }
    ThreadSignals signals;

    // Serves the thread's requests until it ends. The caller holds the baton, and so does the twin when it returns.
    void serve();
    void reply(long result);

    // Makes a system call. While one that may block is in the kernel, other threads run.
    long run(const Call& call) { return run(call, call.row.number, call.arguments); }
    long run(const Call& call, long number, const syscalls::Arguments& arguments);
    void let_others_run();

    // Ends the thread where it is. Only the main twin outlives that, to serve the process's next program.
    void retire();
    void revive();
    void become_only_twin();

private:
    void serve_request(const syscalls::RequestView& request);
    void serve_pause();
    bool turn_is_over();
    void take_stage();
    void finish(long result, uint8_t flags);

    pid_t id_;
    bool is_retired_ = false;
    Scratch scratch_;
    Duration wanted_since_{};
};

}  // namespace mvee::executor
