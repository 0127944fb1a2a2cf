#pragma once

#include <span>

#include "monitor/syscalls/row.h"

namespace mvee::syscalls {

// Zeroes the bytes of a buffer that Linux does not look at: padding, unused fields, what follows a terminator.
void clear_ignored_bytes(Shape shape, std::span<std::byte> buffer);

}  // namespace mvee::syscalls
