// The executor has the program's dispositions and each twin its thread's mask, so the kernel does the queueing, the
// choice of a thread and the default actions. A signal with a handler is caught here, and travels on through the log.
#pragma once

#include <atomic>
#include <csignal>
#include <optional>

#include "monitor/executor/variants.h"

namespace mvee::executor {

// Tells of the supervisor's end, and interrupts twins. Linux never raises it, and the executor never blocks it.
inline constexpr int kOwnSignal = SIGSTKFLT;

namespace dispositions {

// Takes over what mvee was started with.
void inherit();
long set(int signal, Disposition disposition, uint64_t flags, SignalSet mask);
void reset_handlers();
SignalSet ignored();
// The C library takes one signal for itself when it starts its first thread.
void reclaim_from_library();

}  // namespace dispositions

SignalSet block_all_signals();
[[noreturn]] void die_of(int signal);

// The signals of one thread. Only one is caught at a time; the rest wait in the kernel until it is delivered.
class ThreadSignals {
public:
    // Makes these the signals of the calling thread.
    void attach(SignalSet mask);
    void detach();

    SignalSet mask() const { return mask_; }
    void set_mask(SignalSet mask);
    bool has_caught() const { return has_caught_; }
    // A child of fork has no pending signal.
    void forget_caught() { has_caught_ = false; }

    // Returns kRestartCall or -EINTR, as the handler's flags demand, if a signal comes first.
    long call_blocking(long number, const syscalls::Arguments& arguments);
    // From another thread: ends a blocking call, and any later one.
    void cancel(pid_t thread);
    void resume() { is_cancelled_ = false; }
    // The word on which the thread sleeps while it waits for its variants.
    void note_sleep(std::atomic<uint32_t>* word) { sleeps_on_ = word; }

    // `mask_of_call` is that of a call such as sigsuspend, if a signal has ended it.
    void deliver_caught(Variants& variants, std::optional<SignalSet> mask_of_call);
    // Ends the process unless the program handles the signal.
    void deliver_fault(Variants& variants, int signal);

    void catch_signal(int signal, const siginfo_t& info, ucontext_t& context);

private:
    bool must_return() const { return has_caught_ || is_cancelled_; }
    void start_nudging();
    void enter_handler(Variants& variants, const SignalDelivery& delivery, SignalSet base);

    SignalSet mask_ = 0;
    siginfo_t caught_{};
    std::atomic<bool> has_caught_ = false, is_cancelled_ = false, is_in_call_ = false, was_disturbed_ = false;
    std::atomic<bool> is_nudging_ = false;
    int nudge_timer_ = -1;
    std::atomic<std::atomic<uint32_t>*> sleeps_on_ = nullptr;
};

}  // namespace mvee::executor
