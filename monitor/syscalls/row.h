// The vocabulary of the table of system calls.
#pragma once

#include <initializer_list>
#include <string_view>

#include "monitor/protocol/request.h"

namespace mvee::syscalls {

enum class Kind : uint8_t {
    Unused,
    Int,  // The upper half of the register is ignored, as Linux does.
    Long,
    Descriptor,
    Process,   // A process, thread or (negated) group.
    OpenMode,  // Counts only if the flags before it create a file.
    String,
    In,
    Out,
    InOut,
};

// How long a buffer is.
enum class Extent : uint8_t {
    Fixed,         // `unit` bytes. For a string, at most.
    Counted,       // `unit` bytes times the argument `source`.
    Message,       // A message type, and the number of bytes in `source`.
    Bits,          // Whole words for the number of bits in `source`.
    Length,        // The 32-bit number that `source` points to.
    Capabilities,  // Depends on the version that `source` points to.
};

// How much of an output buffer the call has filled.
enum class Filled : uint8_t { OnSuccess, IfPositive, ByResult, ByLength, OnInterrupt };

// Which bytes of an input buffer mean something. The others hold garbage that differs between variants.
enum class Shape : uint8_t {
    Bytes,
    Path,  // Followed to its end, so /proc/self/exe must become the program.
    SocketAddress,
    ControlMessages,
    PollEntries,
    FileLock,
    OpenFileLock,
    FileTimes,
    InterfaceName,
    InterfaceIndex,
    IpcSettings,
    QueueLimits,
    QueueFlags,
    Signals,
};

struct Argument {
    Kind kind = Kind::Unused;
    Extent extent = Extent::Fixed;
    Filled filled = Filled::OnSuccess;
    Shape shape = Shape::Bytes;
    uint8_t source = 0;
    uint16_t unit = 0;

    constexpr bool is_buffer() const { return kind >= Kind::String; }
    constexpr bool is_input() const { return is_buffer() && kind != Kind::Out; }
    constexpr bool is_output() const { return kind == Kind::Out || kind == Kind::InOut; }
};

enum class Class : uint8_t {
    Own,     // Changes only the variant. Compared, but nobody waits for that.
    Input,   // Changes nothing outside, so it may be served to the first variant that asks.
    Effect,  // Waits until all variants have asked for it.
};

enum Trait : uint16_t {
    kBlocks = 1 << 0,              // May wait for something outside.
    kBlocksOnDescriptor = 1 << 1,  // May wait if the first argument is a blocking pipe, socket or device.
    kOpens = 1 << 2,               // Returns a new descriptor.
    kTransfers = 1 << 3,           // Has data of any length in its second argument, and the length in its third.
    kVectored = 1 << 4,            // That data is an array of iovec for Linux, and a flat buffer in the ring.
    kPositioned = 1 << 5,          // The fourth argument is that data's file offset.
    kBeforeSignals = 1 << 6,       // A signal that is due is delivered before the call rather than after it.
};

struct Name {
    std::array<char, 32> letters{};

    constexpr Name(const char* text) {
        for (size_t i = 0; text[i] != 0; ++i) letters.at(i) = text[i];
    }
    constexpr const char* c_str() const { return letters.data(); }
};

// Calls such as ioctl have one row for each command.
struct Command {
    static constexpr uint8_t kNone = 0xff;
    uint8_t argument = kNone;
    uint32_t value = 0;
};

struct Row {
    uint16_t number;
    Name name;
    Command command;
    Class type;
    uint16_t traits;
    std::array<Argument, kMaxArguments> arguments{};

    constexpr Row(uint16_t number, Name name, Command command, Class type, std::initializer_list<Argument> list,
                  int traits = 0)
        : number(number), name(name), command(command), type(type), traits(traits) {
        size_t index = 0;
        for (const Argument& argument : list) arguments.at(index++) = argument;
    }

    constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
};

// Marks the number of a refused call that came through the 32-bit gate.
inline constexpr uint64_t kLegacyGate = uint64_t{1} << 32;

// Requests that are not Linux's.
enum OwnCall : uint16_t {
    kStart = 512,
    kRefused,
    kInvalid,
    kMapFile,
    kCheckpoint,
    kFault,
    kClockReading,
    kAddressCheck,
    kReadCounter,
    kIdentifyProcessor,
    kDescriptorCeiling,
    kFutexWait,
    kFutexWake,
    kSharedRead,
    kSharedWrite,
    kSharedExchange,
    kSharedFutex,
    kSharedAdvise,
    kSharedResize,
    kSharedRelease,
    kCallCount,
};

}  // namespace mvee::syscalls
