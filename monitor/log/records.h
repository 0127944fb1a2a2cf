// What a recording holds: the log of each process, and all else that its variants were given.
#pragma once

#include "monitor/protocol/alarm.h"

namespace mvee::log {

// Rises with any change to the records, the events, the requests or the table of calls.
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr size_t kMaxChunkSize = 64 * kKiB;

enum class RecordKind : uint16_t {
    Begin,     // A Beginning.
    FileName,  // Starts a file. Files are numbered from zero.
    FileData,  // More of the latest file.
    Start,     // A StartOrder, with each variant's program and interpreter.
    Fork,      // The child's channel.
    Lend,      // A LendOrder, with the file.
    Log,       // A Milestone, and bytes of the log.
    Pause,     // A PauseReason. The variants were interrupted between two calls.
    End,       // Of a channel.
    Outcome,   // An Outcome. The last record of a whole recording.
};

// The numbers of its files follow, as 32-bit words padded to a multiple of eight bytes, and then its payload.
struct RecordHeader {
    RecordKind kind;
    uint16_t file_count;
    uint32_t payload_size;
    uint64_t channel;
};

struct Beginning {
    uint64_t variant_count;
    int64_t stall_limit;  // In nanoseconds.
    uint64_t is_strict;
};

// How far the variants must come with the log up to here, and a digest of their requests. Zero promises nothing.
struct Milestone {
    uint64_t position;
    uint64_t digest;
};

struct Outcome {
    uint32_t is_alarm;
    uint32_t cause;
    uint64_t channel;
    uint64_t position;

    bool operator==(const Outcome&) const = default;
};

}  // namespace mvee::log
