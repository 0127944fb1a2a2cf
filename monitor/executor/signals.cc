#include "monitor/executor/signals.h"

#include <sys/resource.h>

#include <bit>
#include <cstring>

#include "monitor/base/clock.h"
#include "monitor/executor/supervisor_link.h"
#include "monitor/x86_64/executor/blocking_call.h"

namespace mvee::executor {
namespace {

constexpr uint64_t kHasRestorer = 0x0400'0000;
constexpr int kLibrarySignal = 33;
constexpr Duration kNudgeInterval = 40us;
constexpr SignalSet kUnblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);
constexpr SignalSet kAllButOwn = ~signal_bit(kOwnSignal);

struct KernelAction {
    uint64_t handler, flags, restorer;
    SignalSet mask;
};

struct Action {
    Disposition disposition = Disposition::Default;
    uint64_t flags = 0;
    SignalSet mask = 0;
};

std::array<Action, kSignalCount + 1> actions;
thread_local ThreadSignals* own_signals;

void set_real_mask(SignalSet mask, SignalSet* old = nullptr) {
    mask &= kAllButOwn;
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, old, sizeof mask);
}

bool is_fault(int signal, const siginfo_t& info) {
    return info.si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE);
}

// The program, or somebody else, may send the executor's own signal too.
bool is_for_executor(const siginfo_t& info) {
    return info.si_signo == kOwnSignal && (info.si_code > 0 || (info.si_code < 0 && info.si_ptr == &actions));
}

void put_back(const siginfo_t& info) {
    if (info.si_signo != kOwnSignal) raw_syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info.si_signo, &info);
}

void catcher(int signal, siginfo_t* info, void* context) {
    if (is_fault(signal, *info)) die_of(signal);
    if (signal == kOwnSignal) supervisor::heed();
    if (own_signals != nullptr) own_signals->catch_signal(signal, *info, *static_cast<ucontext_t*>(context));
}

long install(int signal, const Action& action) {
    KernelAction real{to_word(catcher), SA_SIGINFO | SA_RESTART | kHasRestorer, to_word(return_from_signal),
                      ~SignalSet{}};
    real.flags |= action.flags & (SA_NOCLDSTOP | SA_NOCLDWAIT);
    if (action.disposition != Disposition::Handle && signal != kOwnSignal) {
        real.handler = to_word(action.disposition == Disposition::Ignore ? SIG_IGN : SIG_DFL);
    }
    return raw_syscall(SYS_rt_sigaction, signal, &real, 0, sizeof real.mask);
}

}  // namespace

namespace dispositions {

void inherit() {
    for (size_t signal = 1; signal <= kSignalCount; ++signal) {
        KernelAction real{};
        raw_syscall(SYS_rt_sigaction, signal, 0, &real, sizeof real.mask);
        if (real.handler == to_word(SIG_IGN)) actions[signal].disposition = Disposition::Ignore;
    }
    install(kOwnSignal, actions[kOwnSignal]);
}

long set(int signal, Disposition disposition, uint64_t flags, SignalSet mask) {
    if (disposition > Disposition::Handle) return -EINVAL;
    const Action action{disposition, flags, mask};
    const long result = install(signal, action);
    if (result == 0) actions[signal] = action;
    return result;
}

void reset_handlers() {
    for (size_t signal = 1; signal <= kSignalCount; ++signal) {
        const Action& action = actions[signal];
        if (action.disposition == Disposition::Handle) set(signal, Disposition::Default, 0, 0);
        if (action.flags != 0) set(signal, action.disposition, 0, 0);
    }
}

SignalSet ignored() {
    SignalSet set = 0;
    for (size_t signal = 1; signal <= kSignalCount; ++signal) {
        if (actions[signal].disposition == Disposition::Ignore) set |= signal_bit(signal);
    }
    return set;
}

void reclaim_from_library() { install(kLibrarySignal, actions[kLibrarySignal]); }

}  // namespace dispositions

SignalSet block_all_signals() {
    SignalSet old = 0;
    set_real_mask(kAllButOwn, &old);
    return old;
}

void die_of(int signal) {
    const KernelAction by_default{};
    const SignalSet others = ~signal_bit(signal);
    raw_syscall(SYS_rt_sigaction, signal, &by_default, 0, sizeof others);
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &others, 0, sizeof others);
    raw_syscall(SYS_tkill, gettid(), signal);
    // The first process of a container is immune to its own signals.
    _exit(128 + signal);
}

void ThreadSignals::attach(SignalSet mask) {
    own_signals = this;
    set_mask(mask);
}

void ThreadSignals::detach() {
    block_all_signals();
    own_signals = nullptr;
    // Another thread takes what was meant for the process.
    if (has_caught_.exchange(false) && caught_.si_code != SI_TKILL) kill(getpid(), caught_.si_signo);
}

void ThreadSignals::set_mask(SignalSet mask) {
    mask_ = mask & ~kUnblockable;
    if (!has_caught_) set_real_mask(mask_);
}

void ThreadSignals::catch_signal(int signal, const siginfo_t& info, ucontext_t& context) {
    const Disposition disposition = actions[signal].disposition;
    if (is_for_executor(info)) {
        was_disturbed_ = true;
    } else if (signal == kOwnSignal && disposition == Disposition::Default) {
        die_of(signal);
    } else if (has_caught_) {
        // A call that sets its own mask has let a second one in.
        put_back(info);
        std::memcpy(&context.uc_sigmask, &kAllButOwn, sizeof kAllButOwn);
    } else if (signal != kOwnSignal || disposition == Disposition::Handle) {
        caught_ = info;
        has_caught_ = true;
        std::memcpy(&context.uc_sigmask, &kAllButOwn, sizeof kAllButOwn);
    }
    if (!must_return()) return;
    if (std::atomic<uint32_t>* word = sleeps_on_) *word = 0;
    cancel_restart(context);
    if (is_in_call_ && !has_left_blocking_call(context)) start_nudging();
}

// A signal that came before a call must end it if it blocks, and only then. So a timer stands in for the signal.
void ThreadSignals::start_nudging() {
    if (is_nudging_.exchange(true)) return;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kOwnSignal;
    event.sigev_value.sival_ptr = &actions;
    event._sigev_un._tid = gettid();
    const itimerspec times{to_timespec(kNudgeInterval), to_timespec(kNudgeInterval)};
    nudge_timer_ = -1;
    raw_syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &nudge_timer_);
    raw_syscall(SYS_timer_settime, nudge_timer_, 0, &times);
}

long ThreadSignals::call_blocking(long number, const syscalls::Arguments& arguments) {
    long result = 0;
    do {
        was_disturbed_ = false;
        is_in_call_ = true;
        if (must_return()) start_nudging();
        const bool lacks_timer = is_nudging_ && nudge_timer_ < 0;
        result = lacks_timer ? kRestartCall : blocking_syscall(number, arguments.data());
        is_in_call_ = false;
        if (is_nudging_.exchange(false)) raw_syscall(SYS_timer_delete, nudge_timer_);
    } while (result == -EINTR && was_disturbed_ && !must_return());

    const bool restarts = !has_caught_ || (actions[caught_.si_signo].flags & SA_RESTART) != 0;
    return result == kRestartCall && !restarts ? -EINTR : result;
}

void ThreadSignals::cancel(pid_t thread) {
    is_cancelled_ = true;
    siginfo_t info{};
    info.si_signo = kOwnSignal;
    info.si_code = SI_QUEUE;
    info.si_ptr = &actions;
    raw_syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, kOwnSignal, &info);
}

void ThreadSignals::enter_handler(Variants& variants, const SignalDelivery& delivery, SignalSet base) {
    const Action action = actions[delivery.signal];
    variants.log({EventType::Signal}, bytes_of(delivery));
    mask_ = (base | action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : signal_bit(delivery.signal))) & ~kUnblockable;
    if ((action.flags & SA_RESETHAND) != 0) dispositions::set(delivery.signal, Disposition::Default, 0, 0);
}

void ThreadSignals::deliver_caught(Variants& variants, std::optional<SignalSet> mask_of_call) {
    for (size_t count = 1; has_caught_ && count < kMaxSignalsPerReply; ++count) {
        const siginfo_t info = caught_;
        const bool is_blocked = (mask_of_call.value_or(mask_) & signal_bit(info.si_signo)) != 0;
        if (actions[info.si_signo].disposition == Disposition::Handle && (!is_blocked || info.si_signo == kOwnSignal)) {
            const SignalDelivery delivery{
                info.si_signo, false, {}, mask_, std::bit_cast<decltype(delivery.info)>(info)};
            enter_handler(variants, delivery, std::exchange(mask_of_call, std::nullopt).value_or(mask_));
        } else {
            // The program has changed its mind since the signal was caught.
            put_back(info);
        }
        has_caught_ = false;
        set_real_mask(mask_);
    }
}

void ThreadSignals::deliver_fault(Variants& variants, int signal) {
    if (actions[signal].disposition != Disposition::Handle || (mask_ & signal_bit(signal)) != 0) die_of(signal);
    enter_handler(variants, {signal, true, {}, mask_, {}}, mask_);
    set_mask(mask_);
}

}  // namespace mvee::executor
