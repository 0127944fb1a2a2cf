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

class Descriptors {
public:
    void inherit();

    bool is_open(int fd) const { return static_cast<size_t>(fd) < kinds_.size() && kinds_[fd] != FileKind::Closed; }
    FileKind kind_of(int fd);
    bool may_block(const syscalls::RequestView& request);
    // The size of the kernel's table.
    long ceiling() const;

    void note_opened(int fd, FileKind kind = FileKind::Unknown);
    // Learns from a call that has gone through the table unchanged.
    void note_outcome(const Call& call, long result);

    long close(int fd);
    long close_range(unsigned first, unsigned last, int flags);
    void close_for_exec();

    void add_context(Alarm& alarm) const;

private:
    void note_nonblocking(int fd, bool is_nonblocking);

    std::vector<FileKind> kinds_;
    bool may_hold_locks_ = false;
    int last_read_socket_ = -1;
};

}  // namespace mvee::executor
