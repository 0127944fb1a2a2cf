// What passes on the socket between the supervisor and an agent. The agent always knows which message is next.
#pragma once

#include <array>

#include "monitor/protocol/window.h"

namespace mvee {

inline constexpr int kAgentSocket = 3;
inline constexpr int kKickSignal = 10;  // SIGUSR1: asks an agent to look at the log's PauseRequest.
inline constexpr int kAgentOutOfResources = 125;

// First comes the seccomp filter, as classic BPF.
inline constexpr size_t kMaxFilterLength = 256;

struct Segment {
    uint64_t address;
    uint64_t memory_size;
    uint64_t file_offset;
    uint64_t file_size;
    int protection;
};

// An ELF file as the loader needs it. Addresses are the file's own, and segments are in ascending order.
struct Image {
    uint64_t start_in_file;  // Not zero for a variant that is embedded in a larger file.
    uint64_t entry;
    uint64_t headers_address;
    uint64_t alignment;
    uint32_t header_count;
    uint32_t segment_count;
    bool position_independent;
    bool wants_executable_stack;
    bool wants_permuted_calls;
    bool seeds_from_auxiliary_vector;
    std::array<Segment, 24> segments;
};

inline constexpr size_t kPermutedCalls = 512;

// Offsets in the window, the same for all variants.
struct Layout {
    uint64_t program;
    uint64_t heap;
    uint64_t mappings_top;
    uint64_t stack_top;
};

enum class ClockRole : uint8_t { Asks, Reads, Follows };

// Comes with the ring and the log. A loan of the program follows, and one of its interpreter if it has one.
struct StartMessage {
    Window window;
    Layout layout;
    Image program;
    Image interpreter;
    uint64_t strings_size;
    bool programs_differ;
    bool patches_calls;
    ClockRole clock_role;
    std::array<uint8_t, 16> random_bytes, common_random_bytes;
    std::array<uint16_t, kPermutedCalls> call_numbers;
};

// The soft limits that bind a variant's memory rather than the executor's.
struct MemoryLimits {
    uint64_t stack;
    uint64_t data;
    uint64_t address_space;
};

// The reply to the agent's first request. The arguments, the environment and the file's name follow as strings.
struct StartFacts {
    MemoryLimits limits;
    uint64_t processor_features;
    uint32_t argument_count;
    uint32_t environment_count;
    uint32_t user, effective_user, group, effective_group;
    uint64_t ignored_signals;
    int64_t thread_id;
    uint64_t masks_addresses;
};

// An instruction that would give each variant a different answer. The agent puts a trap there and emulates it.
enum class SiteKind : uint8_t {
    ReadCounter,         // rdtsc
    ReadCounterAndCore,  // rdtscp
    ReadCore,            // rdpid
    Identify,            // cpuid
    Random,              // rdrand, rdseed
    AddressSeed,         // Turns a stack address into a seed.
    RandomFunction,      // The entry of a function (buffer, size) that fills the buffer and returns 1.
    RandomFunctionWithContext,
    UpperHalf,     // Shifts an address right by 32 bits, for a hash.
    HashFunction,  // The endbr64 at the entry of a function (bytes, size) that hashes the bytes.
    Multiplier,    // A constant of a generator that an address seeds. It becomes zero, and needs no trap.
};

struct Site {
    uint64_t file_offset;
    SiteKind kind;
    uint8_t length;
    uint8_t target_register;
    uint8_t target_size;
};

inline constexpr size_t kMaxSites = 2048;

// Comes with a read-only descriptor of a file to map. Only the sites that are in use are sent.
struct Loan {
    uint32_t code_file;  // Zero unless the file holds code.
    uint32_t site_count;
    std::array<Site, kMaxSites> sites;
};

// From the agent: a system call instruction is worth a fast path. Nothing in it is trusted.
struct PatchRequest {
    uint32_t code_file;
    uint64_t file_offset;
};

// The instruction `distance` bytes before the system call becomes a jump to `code`, which ends in a jump to the agent.
struct Patch {
    static constexpr size_t kMaxDistance = 40;

    // A 32-bit displacement in the code, which must reach `target`, a distance from the system call instruction.
    struct Displacement {
        uint8_t position;
        uint8_t instruction_end;
        int64_t target;
    };

    uint8_t distance;  // Zero if the site cannot be patched.
    uint8_t code_size;
    uint8_t displacement_count;
    std::array<Displacement, 8> displacements;
    std::array<uint8_t, 112> code;
    std::array<uint8_t, kMaxDistance> original;  // What the file has there.
};

// Comes with the socket, the ring and the log of a child. The agent may fork once.
struct ForkMessage {
    uint8_t unused;
};

}  // namespace mvee
