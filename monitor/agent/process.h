// What holds for the whole variant, from its start.
#pragma once

#include <sys/mman.h>

#include "monitor/protocol/agent_messages.h"
#include "monitor/x86_64/processor.h"

namespace mvee::agent {

struct Process {
    Window window;
    Layout layout;
    MemoryLimits limits;
    uint64_t image_start, image_end;
    bool programs_differ;
    bool patches_calls;
    ClockRole clock_role;
    bool permutes_calls;
    bool masks_addresses;
    std::array<uint16_t, kPermutedCalls> call_numbers;
    std::array<uint16_t, kPermutedCalls> standard_numbers;

    // Variants of different files agree on what they do to their images, but not on where.
    bool is_in_own_image(uint64_t address) const {
        return programs_differ && address >= image_start && address < image_end;
    }

    // What all variants know about a pointer to an object.
    uint64_t comparable_pointer(uint64_t address) const {
        return programs_differ && window.contains(address) ? kNeutralBase : window.to_neutral(address);
    }
};

inline Process process;

// The supervisor takes the death of a variant for an alarm, unless it has this status.
[[noreturn]] inline void give_up() {
    for (;;) raw_syscall(SYS_exit_group, kAgentOutOfResources);
}

inline uint64_t must(long result) {
    if (is_error(result)) give_up();
    return result;
}

// Zeroed memory for the agent itself, outside the window. Pages cost nothing until they are used.
template <typename T>
T* reserve(size_t count) {
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    return reinterpret_cast<T*>(must(raw_syscall(SYS_mmap, 0, count * sizeof(T), PROT_READ | PROT_WRITE, kFlags, -1)));
}

// Room for one buffer of a request. Its contents last until the thread waits for a reply.
inline std::byte* scratch() {
    static std::byte* bytes;
    if (bytes == nullptr) bytes = reserve<std::byte>(kMaxBufferSize);
    return bytes;
}

}  // namespace mvee::agent
