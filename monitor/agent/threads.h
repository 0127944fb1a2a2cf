// The program's threads. A variant is one kernel thread, which runs them in the order that the log gives.
#pragma once

#include <signal.h>

#include "monitor/protocol/event.h"
#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent {

// As rt_sigaction has it.
struct SignalAction {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    SignalSet mask;
};

struct DueSignal {
    SignalDelivery delivery;
    SignalAction action;
};

// Lies at the top of the thread's stack in the agent.
struct Thread {
    Registers registers;
    void* saved_stack;
    uint64_t fs_base, gs_base;
    uint64_t clear_id_address;
    uint64_t robust_list;
    uint64_t hashed_address;
    stack_t signal_stack;
    size_t due_count;
    siginfo_t fault;
    VectorState vectors;
    std::array<DueSignal, kMaxSignalsPerReply> due;
};

// What is searched, kept close together.
struct ThreadEntry {
    Thread* thread;
    int64_t id;
    uint64_t futex_address;  // Not zero while it waits.
    uint64_t futex_key;
};

namespace threads {

inline Thread* current;

std::span<ThreadEntry> all();
ThreadEntry& entry_of(const Thread* thread);
bool exists(int64_t id);

void create_first();
// A copy of the current thread, which waits for a reply and then returns zero to the program.
Thread& create(int64_t id);
void destroy(Thread& thread);

// The current thread never runs again. The next one frees it.
void retire();

// In a child of fork.
void forget_others();

void switch_to(int64_t id);

long set_segment_base(uint64_t operation, uint64_t address);

}  // namespace threads
}  // namespace mvee::agent
