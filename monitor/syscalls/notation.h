// The short words in which the rows are written.
#pragma once

#include <sys/syscall.h>

#include "monitor/syscalls/row.h"

#define CALL(name) \
    SYS_##name, #name, Command {}
#define COMMAND(name, argument, value) \
    SYS_##name, #name " " #value, Command { argument, static_cast<uint32_t>(value) }
#define OWN(number, name) \
    number, name, Command {}

namespace mvee::syscalls {

using enum Class;

constexpr Argument string(uint16_t limit) { return {.kind = Kind::String, .unit = limit}; }

// One object of a type.
template <typename T>
constexpr Argument in(Shape shape = Shape::Bytes) {
    return {.kind = Kind::In, .shape = shape, .unit = sizeof(T)};
}
template <typename T>
constexpr Argument out(Filled filled = Filled::OnSuccess) {
    return {.kind = Kind::Out, .filled = filled, .unit = sizeof(T)};
}
template <typename T>
constexpr Argument in_out(Shape shape = Shape::Bytes) {
    return {.kind = Kind::InOut, .shape = shape, .unit = sizeof(T)};
}

// As many objects as the argument `count` says.
template <typename T = char>
constexpr Argument in_array(uint8_t count, Shape shape = Shape::Bytes) {
    return {.kind = Kind::In, .extent = Extent::Counted, .shape = shape, .source = count, .unit = sizeof(T)};
}
template <typename T = char>
constexpr Argument out_array(uint8_t count, Filled filled = Filled::ByResult) {
    return {.kind = Kind::Out, .extent = Extent::Counted, .filled = filled, .source = count, .unit = sizeof(T)};
}
template <typename T = char>
constexpr Argument in_out_array(uint8_t count, Shape shape = Shape::Bytes) {
    return {.kind = Kind::InOut, .extent = Extent::Counted, .shape = shape, .source = count, .unit = sizeof(T)};
}

// A buffer whose size goes in and comes out through the argument `length`.
constexpr Argument out_sized(uint8_t length) {
    return {.kind = Kind::Out, .extent = Extent::Length, .filled = Filled::ByLength, .source = length};
}

constexpr Argument address(uint8_t length) { return in_array(length, Shape::SocketAddress); }
constexpr Argument message(Kind kind, uint8_t length) {
    return {.kind = kind, .extent = Extent::Message, .filled = Filled::ByResult, .source = length, .unit = 1};
}
constexpr Argument capabilities(Kind kind) { return {.kind = kind, .extent = Extent::Capabilities}; }

inline constexpr Argument kUnused{};
inline constexpr Argument kInt{.kind = Kind::Int};
inline constexpr Argument kLong{.kind = Kind::Long};
inline constexpr Argument kFd{.kind = Kind::Descriptor};
inline constexpr Argument kPid{.kind = Kind::Process};
inline constexpr Argument kMode{.kind = Kind::OpenMode};
inline constexpr Argument kPath{.kind = Kind::String, .shape = Shape::Path, .unit = 4096};
inline constexpr Argument kText = string(4096);
inline constexpr Argument kLength = in_out<uint32_t>();
inline constexpr Argument kOffset = in_out<int64_t>();
inline constexpr Argument kSignals = in<uint64_t>(Shape::Signals);
inline constexpr Argument kFdSet{.kind = Kind::InOut, .extent = Extent::Bits, .source = 0};

}  // namespace mvee::syscalls
