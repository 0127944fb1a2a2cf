// Single instructions that the agent and the executor need.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cstdint>
#include <type_traits>

namespace mvee {

inline constexpr uint64_t kUserSpaceEnd = 0x7fff'ffff'f000;
inline constexpr uint64_t kSyscallLength = 2;

template <typename T>
uint64_t to_word(T value) {
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
        return reinterpret_cast<uint64_t>(value);
    } else {
        return static_cast<uint64_t>(value);
    }
}

// Returns a negative error number, and leaves errno alone.
template <typename... Values>
long raw_syscall(long number, Values... values) {
    const std::array<uint64_t, 6> words{to_word(values)...};
    const uint64_t first = words[0], second = words[1], third = words[2];
    const uint64_t fourth = words[3], fifth = words[4], sixth = words[5];
    register uint64_t r10 asm("r10") = fourth;
    register uint64_t r8 asm("r8") = fifth;
    register uint64_t r9 asm("r9") = sixth;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                 : "rcx", "r11", "memory");
    return number;
}

inline void relax_processor() { asm volatile("pause"); }

// Linux keeps the core's number in the limit of a segment, for its own vDSO.
inline uint32_t current_core() {
    constexpr uint32_t kCoreSegment = 0x7b;
    uint32_t limit = 0;
    asm volatile("lsl %1, %0" : "+r"(limit) : "r"(kCoreSegment) : "cc");
    return limit & 0xfff;
}

// For the other leaves of cpuid, programs leave garbage in ecx.
constexpr bool leaf_has_subleaves(uint32_t leaf) {
    return leaf == 4 || leaf == 7 || (leaf >= 0xb && leaf <= 0x24 && leaf != 0x15 && leaf != 0x16 && leaf != 0x19) ||
           leaf == 0x8000'001d || leaf == 0x8000'0020 || leaf == 0x8000'0026;
}

}  // namespace mvee
