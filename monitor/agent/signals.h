// The program's signal handlers. The executor decides when a signal is due, and keeps the masks.
#pragma once

#include "monitor/agent/call.h"
#include "monitor/agent/threads.h"

namespace mvee::agent::signals {

using Actions = std::array<SignalAction, kSignalCount + 1>;
inline Actions actions;

void ignore(SignalSet signals);

// Takes the payload of a Signal event.
void read_delivery();
inline bool are_due() { return threads::current->due_count != 0; }
// Makes the thread enter the handlers when it returns to the program.
void deliver_due();

// Returns only if a handler is due.
void report_fault(const siginfo_t& fault);

long set_action(const Arguments& arguments);
long set_stack(uint64_t new_stack, uint64_t old_stack);
void return_from_handler();

// Calls whose siginfo or sigevent may hold a pointer.
long wait_for_signal(const Arguments& arguments);
long queue_signal(uint64_t number, const Arguments& arguments, size_t info_argument);
long create_timer(const Arguments& arguments);

}  // namespace mvee::agent::signals
