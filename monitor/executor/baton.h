// The right to run. All threads of a process hold it in turn, and so do all processes that share anonymous memory.
// The waiters of the program's futexes are kept beside it, for only its holder can wait or wake.
#pragma once

#include <sys/types.h>

#include <atomic>

#include "monitor/base/mapping.h"

namespace mvee::executor {

class Baton {
public:
    struct Waiter {
        std::atomic<uint32_t> is_waiting;
        uint32_t bits;
        pid_t process;  // Zero if the slot is free.
        uint64_t key;
        uint64_t arrival;
    };

    Baton();

    // Threads get it in the order in which they ask, also when its holder is killed.
    void acquire(pid_t thread);
    void release(pid_t thread);
    bool is_wanted() const;

    Waiter& enlist(pid_t process, uint64_t key, uint32_t bits);
    void dismiss(Waiter& waiter);
    long wake(pid_t process, uint64_t key, long count, uint32_t bits);

private:
    struct Shared;
    Shared& shared() const { return memory_.as<Shared>(); }

    Mapping memory_;
};

}  // namespace mvee::executor
