// The executor's socket to the supervisor. That and the recording's socket are its only descriptors that are not the
// program's.
#pragma once

#include <string_view>

#include "monitor/base/messages.h"
#include "monitor/protocol/supervisor_messages.h"

namespace mvee::executor::supervisor {

// Starts the supervisor, which is nobody's child, so that the program's wait() never meets it.
void launch(const ConfigureOrder& configuration, std::span<const int> descriptors);

// Takes the place of the present socket, if there is one.
void adopt(Descriptor socket);

int socket();
// A replay speaks for many processes, each through a socket of its own.
void use(int socket);

bool is_hidden(int fd);
// The program wants a number for itself. Returns false if a hidden socket has it, and there is no other.
bool vacate(int fd);

void adopt_recording(Descriptor socket);
bool is_recording();
void record(log::RecordKind kind, uint64_t channel, Bytes first, Bytes second = {}, std::span<const int> files = {});

// Whether a process, thread or negated group is the supervisor's or a variant's.
bool owns(pid_t target);

void send(Order order, Bytes body, std::span<const int> descriptors);
Answer exchange(Order order, Bytes body, std::span<const int> descriptors, Descriptor* received);

template <typename T>
void tell(const T& order, std::span<const int> descriptors = {}) {
    send(T::kOrder, bytes_of(order), descriptors);
}

template <typename T>
Answer ask(const T& order, std::span<const int> descriptors = {}, Descriptor* received = nullptr) {
    return exchange(T::kOrder, bytes_of(order), descriptors, received);
}

// Ends this process if the supervisor has said so, or is gone. Safe in a signal handler.
void heed();
[[noreturn]] void await_end();
[[noreturn]] void fail(std::string_view message);

}  // namespace mvee::executor::supervisor
