#pragma once

#include <cstddef>
#include <cstdint>

namespace mvee {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;
inline constexpr size_t kPageSize = 4 * kKiB;

inline constexpr size_t kMinVariants = 2;
inline constexpr size_t kMaxVariants = 8;

// Longer reads and writes travel in pieces of this size, so the monitor's memory does not grow with them.
inline constexpr size_t kPieceSize = 512 * kKiB;
// Linux's own limit on the strings of an execve, the largest thing that must travel whole.
inline constexpr size_t kMaxBufferSize = 6 * kMiB;
inline constexpr size_t kMaxRequestSize = kMaxBufferSize + 64 * kKiB;

constexpr uint64_t align_down(uint64_t value, uint64_t unit) { return value & ~(unit - 1); }
constexpr uint64_t align_up(uint64_t value, uint64_t unit) { return align_down(value + unit - 1, unit); }

// A system call's result is an error number if it lies in the last page of the number range.
constexpr bool is_error(long result) { return result < 0 && result > -4096; }

}  // namespace mvee
