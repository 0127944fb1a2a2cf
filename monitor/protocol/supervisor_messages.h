// What an executor asks of the supervisor. Each message is an Order, the structure of that order, and descriptors.
#pragma once

#include <sys/types.h>

#include <optional>

#include "monitor/log/records.h"
#include "monitor/protocol/agent_messages.h"
#include "monitor/protocol/alarm.h"

namespace mvee {

inline constexpr int kSupervisorSocket = 3;
inline constexpr char kChannelName[] = "mvee-channel";

enum class Order : uint64_t {
    Configure,
    Start,
    Fork,
    Lend,
    Kick,
    Identify,
    Judge,
    Bind,
    Listen,
    Trace,
    Refusal,
    Alarm,
    Fail
};

// A channel's number is unique in its run, and holds the id of its process.
constexpr pid_t pid_of_channel(uint64_t channel) { return static_cast<pid_t>(channel); }

// The first message. It comes with those that it has of: the report, the recording and its socket, the keeper's socket
// and the sockets that the keeper holds.
struct ConfigureOrder {
    static constexpr Order kOrder = Order::Configure;
    pid_t executor, session;
    uint32_t variant_count;
    bool patches_calls;
    bool is_strict;
    bool shows_contents;
    bool has_report, records, has_keeper;
    bool replays;
    log::Outcome replayed_outcome;
    int64_t stall_limit;
    uint64_t earlier_alarms;
};

// Replaces the sender's variants. Comes with the log and the rings, then each variant's program and any interpreter.
struct StartOrder {
    static constexpr Order kOrder = Order::Start;
    struct Images {
        Image program, interpreter;
    };
    uint64_t channel;
    Layout layout;
    std::array<uint8_t, 16> common_random_bytes;
    uint64_t strings_size;
    bool programs_differ;
    std::array<Images, kMaxVariants> images;
};

// Comes with the child's socket. Unless the child borrows the sender's variants, its log and rings follow.
struct ForkOrder {
    static constexpr Order kOrder = Order::Fork;
    pid_t child;
    bool borrows_variants;
    uint64_t channel;
};

// Comes with a file that the sender's variants are to map.
struct LendOrder {
    static constexpr Order kOrder = Order::Lend;
    bool may_hold_code;
};

// The executor may have given up the right to signal its variants.
struct KickOrder {
    static constexpr Order kOrder = Order::Kick;
    VariantSet variants;
};

struct IdentifyOrder {
    static constexpr Order kOrder = Order::Identify;
};

// Comes with a descriptor that the program has opened, and that might lead into the monitor.
struct JudgeOrder {
    static constexpr Order kOrder = Order::Judge;
};

// The answer comes with a socket that an earlier generation has bound to the address, if there is one.
struct BindOrder {
    static constexpr Order kOrder = Order::Bind;
    std::array<char, 28> address;
    bool is_in_use;
};

// Comes with a socket that the program listens on.
struct ListenOrder {
    static constexpr Order kOrder = Order::Listen;
};

struct TraceOrder {
    static constexpr Order kOrder = Order::Trace;
    pid_t thread;
    bool has_result;
    long result;
    RequestExcerpt request;
};

struct RefusalOrder {
    static constexpr Order kOrder = Order::Refusal;
    uint64_t number;
    uint32_t command;
    int error;
    bool by_policy;
    std::array<char, 96> detail;
};

struct AlarmOrder {
    static constexpr Order kOrder = Order::Alarm;
    Alarm alarm;
};

struct FailOrder {
    static constexpr Order kOrder = Order::Fail;
    std::array<char, 256> message;
};

enum class Judgement : uint8_t {
    Harmless,
    Absent,  // It belongs to a process of the monitor.
    Forbidden,
    // The following are the sender's own, and must describe the program instead.
    Maps,  // Comes with a file that has the text, with neutral addresses.
    DetailedMaps,
    Descriptors,
    CommandLine,
    Environment,
};

// The reply to the orders that are asked. One with an exit status can come at any time, and ends the executor.
struct Answer {
    std::optional<int> exit_status{};
    Judgement judgement{};
    std::array<pid_t, kMaxVariants> variants{};
};

}  // namespace mvee
