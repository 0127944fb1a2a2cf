// Builds and takes down the frame of a signal handler, as Linux does.
#pragma once

#include "monitor/agent/threads.h"

namespace mvee::agent {

inline constexpr size_t kSignalFrameSize = 3584;

struct SavedContext {
    siginfo_t info;
    SignalSet mask;
    stack_t signal_stack;
};

// The frame goes below `other_stack_top`, or on the thread's stack if that is zero. False if there is no room.
bool enter_handler(Thread& thread, const SignalAction& action, const SavedContext& context, uint64_t other_stack_top);
bool leave_handler(Thread& thread, SavedContext& context);

}  // namespace mvee::agent
