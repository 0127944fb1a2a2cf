// The agent's socket to the supervisor.
#pragma once

#include <array>
#include <cstddef>

namespace mvee::agent::supervisor {

using Descriptors = std::array<int, 3>;

// Returns the size of the message.
size_t receive(void* message, size_t capacity, Descriptors& descriptors);
void send(const void* message, size_t size);

// For a child of fork, which has a socket of its own.
void replace_socket(int socket);

}  // namespace mvee::agent::supervisor
