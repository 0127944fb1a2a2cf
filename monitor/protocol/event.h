// What the executor writes into the log. A reply is any number of events, the last of which is a Result.
#pragma once

#include <array>

#include "monitor/protocol/limits.h"

namespace mvee {

enum class EventType : uint8_t {
    Result,    // `value` is the call's result, `detail` holds ResultFlags.
    Output,    // The payload belongs in the buffer of argument `detail`.
    Relocate,  // The payload is a neutral address, whose first four hex digits begin at offset `value` of the data.
               // `detail` has a bit for each of them that this read returned.
    Signal,    // The payload is a SignalDelivery, due when the thread returns to the program.
    Switch,    // The following events are for thread `value`.
    Offer,     // The payload is an Offer and its input.
    Withdraw,  // `detail` is a Withdrawal, and `value` its descriptor.
    Clock,  // Stands outside replies: the first variant has read `value` from a clock. `detail` asks for a checkpoint.
    Interrupt,  // All variants have paused between the same two calls; a reply follows as if they had made one.
};

// Payloads are padded to a multiple of eight bytes.
struct Event {
    EventType type;
    uint8_t detail = 0;
    uint16_t unused = 0;
    uint32_t payload_size = 0;
    int64_t value = 0;
};

enum ResultFlag : uint8_t {
    kSendNextPiece = 1,  // Linux would have gone on with this transfer.
};

// The result of a call that the program must make again once its signal handlers have run.
inline constexpr long kRestartCall = -512;

inline constexpr size_t kSignalCount = 64;
inline constexpr size_t kMaxSignalsPerReply = 16;

using SignalSet = uint64_t;
constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

struct SignalDelivery {
    int32_t signal;
    bool is_own_fault;  // Then each variant has its own siginfo, with its own address in it.
    std::array<uint8_t, 3> unused;
    SignalSet mask_to_restore;
    std::array<uint64_t, 16> info;
};

}  // namespace mvee
