// The one reader of what variants write into their rings.
#pragma once

#include <optional>

#include "monitor/syscalls/table.h"

namespace mvee::syscalls {

// Its sizes are consistent with each other and with its row. Its values are whatever the variant chose.
struct RequestView {
    RequestHeader header;
    const Row* row;
    std::array<std::span<const std::byte>, kMaxArguments> inputs;

    bool has(RequestFlag flag) const { return (header.flags & flag) != 0; }
};

constexpr bool is_plausible_size(uint32_t size) {
    return size >= sizeof(RequestHeader) && size <= kMaxRequestSize && size % 8 == 0;
}

// How many bytes the program may access through a buffer argument.
constexpr uint64_t accessible_size_of(uint64_t encoded) {
    return encoded == kNullBuffer || encoded == kWildBuffer ? 0 : encoded - 1;
}

std::optional<RequestView> view_request(std::span<const std::byte> bytes);

// The argument that a byte of a request belongs to, and where in its buffer the byte lies.
struct Place {
    size_t argument;
    std::optional<size_t> offset_in_buffer;
};
std::optional<Place> place_of(const RequestHeader& header, size_t offset);

// Where an input buffer begins in its request.
size_t offset_of_input(const Row& row, const RequestHeader& header, size_t argument);

}  // namespace mvee::syscalls
