// Which descriptors are the program's, and what is known about each. The program can use no other.
#pragma once

#include "monitor/executor/call.h"

namespace mvee::executor {

enum class FileKind : uint8_t {
    Closed,
    Unknown,
    Plain,     // Never blocks.
    ReadOnly,  // Plain, and opened here only to be read.
    Socket,
    NonblockingSocket,
    Stream,  // Whether it blocks is often up to another process.
    Maps,
    OwnDescriptors,
};

struct Connection {
    uint64_t epoch;  // That of the process's sockets when it was made.
    enum : uint8_t { Unexamined, Tcp, Other } protocol = Unexamined;
    int late_error = 0;
    uint32_t send_room = 0;  // At least this much is free in its buffer.
};

class Descriptors {
public:
    void inherit(std::span<const int> exceptions);

    bool is_open(int fd) const { return static_cast<size_t>(fd) < kinds_.size() && kinds_[fd] != FileKind::Closed; }
    FileKind kind_of(int fd);
    bool may_block(const syscalls::RequestView& request);
    // The size of the kernel's table.
    long ceiling() const;

    void note_opened(int fd, FileKind kind = FileKind::Unknown);
    // Learns from a call that has gone through the table unchanged.
    void note_outcome(const Call& call, long result);

    // Null unless only this descriptor, in this process, leads to the socket. Then nobody else reads or fills it.
    Connection* connection(int fd);
    void note_sockets_shared();
    // The failure of a call that the executor has made for the program at another time. Zero if there is none.
    int take_late_error(int fd);

    long close(int fd);
    long close_range(unsigned first, unsigned last, int flags);
    void close_for_exec();

    void note_input_from(int socket) { last_read_socket_ = socket; }
    void add_context(Alarm& alarm) const;

private:
    void note_nonblocking(int fd, bool is_nonblocking);

    std::vector<FileKind> kinds_;
    std::vector<Connection> connections_;
    uint64_t socket_epoch_ = 1;
    bool may_hold_locks_ = false;
    int last_read_socket_ = -1;
};

}  // namespace mvee::executor
