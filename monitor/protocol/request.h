// What a variant writes into its ring. Sound variants write identical bytes, so comparing calls is comparing bytes.
#pragma once

#include <array>

#include "monitor/protocol/limits.h"

namespace mvee {

inline constexpr size_t kMaxArguments = 8;

enum RequestFlag : uint16_t {
    kNoReply = 1,    // The variant knows the result and has gone on.
    kQuiet = 2,      // The agent is in the middle of something: no signal and no thread switch here.
    kMorePieces = 4  // One piece of a longer transfer, and not the last.
};

// The bytes of each input buffer follow in argument order, each padded with zeros to a multiple of eight.
struct RequestHeader {
    uint32_t size;
    uint16_t number;
    uint16_t flags;
    std::array<uint64_t, kMaxArguments> arguments;
};

// A buffer argument travels as one of these, or as one more than the number of its bytes that the program may access.
inline constexpr uint64_t kNullBuffer = 0;
inline constexpr uint64_t kWildBuffer = UINT64_MAX;  // It reaches beyond user space.

// Arguments that Linux has no structure for.

struct ControlLength {
    uint32_t length;
    uint32_t message_flags;
};

enum class Disposition : uint32_t { Default, Ignore, Handle };

// The result of a file's mmap says where the variant finds the memory.
enum class MapSource : uint8_t { Zeros, NewLoan, LastLoan, Mirror };
struct MapAnswer {
    MapSource source;
    uint32_t mirror;  // Not zero if the executor has mapped the file too, to write to it for the program.
};

// A store to a shared file is applied in blocks of this size, each atomically.
inline constexpr size_t kSharedBlockSize = 16;

// Futex keys below this are chosen by the agent, and mean something in one process only.
inline constexpr uint64_t kFirstSharedFutexKey = uint64_t{1} << 63;

}  // namespace mvee
