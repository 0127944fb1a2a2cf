// What an executor asks of the supervisor. Each message is an Order, the structure of that order, and descriptors.
#pragma once

#include <sys/types.h>

#include "monitor/protocol/agent_messages.h"
#include "monitor/protocol/alarm.h"

namespace mvee {

inline constexpr int kSupervisorSocket = 3;
inline constexpr char kChannelName[] = "mvee-channel";

enum class Order : uint64_t { Configure, Start, Fork, Lend, Kick, Identify, Judge, Refusal, Alarm, Fail };

// The first message. It comes with the report file, if there is one.
struct ConfigureOrder {
    static constexpr Order kOrder = Order::Configure;
    pid_t executor, session;
    uint32_t variant_count;
    bool patches_calls;
    bool shows_contents;
};

// Replaces the sender's variants. Comes with the log, and for each variant its ring, program and interpreter, if any.
struct StartOrder {
    static constexpr Order kOrder = Order::Start;
    struct Images {
        Image program, interpreter;
    };
    uint64_t strings_size;
    bool programs_differ;
    std::array<Images, kMaxVariants> images;
};

// Comes with the child's socket. Unless the child borrows the sender's variants, its log and rings follow.
struct ForkOrder {
    static constexpr Order kOrder = Order::Fork;
    pid_t child;
    bool borrows_variants;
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

// The reply to Identify, Judge and Refusal. One with a status can come at any time, and ends the executor.
struct Answer {
    int exit_status;
    Judgement judgement;
    std::array<pid_t, kMaxVariants> variants;
};

}  // namespace mvee
