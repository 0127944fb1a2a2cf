// Messages with descriptors, on sockets that keep their boundaries.
#pragma once

#include <array>
#include <initializer_list>
#include <span>
#include <vector>

#include "monitor/base/descriptor.h"

namespace mvee {

using Bytes = std::span<const std::byte>;

template <typename T>
Bytes bytes_of(const T& object) {
    return std::as_bytes(std::span(&object, 1));
}

std::array<Descriptor, 2> make_socket_pair();

// Returns false if the peer is gone, or if the socket would block and may not.
bool send_message(int socket, std::initializer_list<Bytes> parts, std::span<const int> descriptors = {}, int flags = 0);

// Returns the size of the message, zero if the peer is gone, or -1 if the socket would block and may not.
ssize_t receive_message(int socket, std::span<std::byte> buffer, std::vector<Descriptor>& descriptors, int flags = 0);

}  // namespace mvee
