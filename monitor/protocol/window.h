// Each variant keeps its memory in a window of its own. Windows do not overlap and begin at multiples of 64 GiB, so
// an object has the same low 36 address bits in every variant, and no address is valid in two. Hash tables commonly
// drop three or four bits of an address and keep the next 32.
#pragma once

#include "monitor/protocol/limits.h"

namespace mvee {

inline constexpr uint64_t kWindowSize = 1024 * kGiB;
inline constexpr uint64_t kWindowAlignment = 64 * kGiB;

// Windows lie in this zone, where every address has 12 digits in hex and 14 in decimal. Runtimes that choose their own
// addresses stay below it, and the agent above.
inline constexpr uint64_t kWindowZoneStart = 0x4000'0000'0000;
inline constexpr uint64_t kWindowZoneEnd = 0x5af0'0000'0000;

// A neutral address means the same place in every variant. It lies in a window that no variant has.
inline constexpr uint64_t kNeutralBase = 0x6e00'0000'0000;

struct Window {
    uint64_t base;

    constexpr bool contains(uint64_t address) const { return address - base < kWindowSize; }
    constexpr uint64_t to_neutral(uint64_t address) const {
        return contains(address) ? address - base + kNeutralBase : address;
    }
    constexpr uint64_t from_neutral(uint64_t address) const {
        return Window{kNeutralBase}.contains(address) ? address - kNeutralBase + base : address;
    }
};

}  // namespace mvee
