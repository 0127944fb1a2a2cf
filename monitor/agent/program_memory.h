// Reads and writes memory at addresses that the program gave, with the outcome that the kernel would have.
#pragma once

#include <sys/mman.h>

#include <optional>

#include "monitor/protocol/limits.h"

namespace mvee::agent {

enum class Access : uint8_t { Read = PROT_READ, Write = PROT_WRITE, Both = PROT_READ | PROT_WRITE };

// How many of the bytes may be accessed. It fetches those that lie in a shared file, so it makes requests of its own.
size_t accessible_size(uint64_t address, size_t size, Access access);

// The same for a string, with its terminator if that comes within the limit.
size_t string_size(uint64_t address, size_t limit);

// For bytes that were found accessible. These make no request.
void copy_from_program(void* to, uint64_t address, size_t size);
bool copy_to_program(uint64_t address, const void* from, size_t size);

bool load_bytes(void* to, uint64_t address, size_t size);
bool store_bytes(uint64_t address, const void* from, size_t size);

template <typename T>
std::optional<T> load(uint64_t address) {
    T value;
    if (!load_bytes(&value, address, sizeof value)) return std::nullopt;
    return value;
}

template <typename T>
bool store(uint64_t address, const T& value) {
    return store_bytes(address, &value, sizeof value);
}

}  // namespace mvee::agent
