// The one table of system calls. The agent marshals by it, the executor checks and executes by it, and reports and the
// reference page take their words from it. A call without a row is refused.
#pragma once

#include <span>

#include "monitor/syscalls/row.h"

namespace mvee::syscalls {

using Arguments = std::array<uint64_t, kMaxArguments>;

std::span<const Row> all_rows();

// The rows of one call: none, one, or one for each command.
std::span<const Row> rows_of(uint64_t number);

const Row* find_row(uint64_t number, const Arguments& arguments);

// How many bytes Linux may access through a buffer argument. `pointed_to` is the 32-bit word behind the argument's
// `source`, for the extents that need one.
uint64_t extent_of(const Row& row, size_t index, const Arguments& arguments, uint32_t pointed_to);

constexpr bool extent_is_indirect(const Argument& argument) {
    return argument.extent == Extent::Length || argument.extent == Extent::Capabilities;
}

}  // namespace mvee::syscalls
