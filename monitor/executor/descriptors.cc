#include "monitor/executor/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <bit>

#include "monitor/base/files.h"
#include "monitor/executor/process.h"

namespace mvee::executor {
namespace {

using namespace syscalls;

bool is_socket(FileKind kind) { return kind == FileKind::Socket || kind == FileKind::NonblockingSocket; }

FileKind examine(int fd) {
    constexpr unsigned kLastEndlessDevice = 9;  // /dev/null, zero, full, random and urandom.
    struct stat status{};
    fstat(fd, &status);
    if (S_ISSOCK(status.st_mode)) return FileKind::Socket;
    const bool is_endless =
        S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR && minor(status.st_rdev) <= kLastEndlessDevice;
    // An eventfd and its kin can look like empty files that belong to no directory.
    const bool is_file = S_ISREG(status.st_mode) && (status.st_size > 0 || lseek(fd, 0, SEEK_HOLE) != 0);
    return is_endless || is_file || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode) ? FileKind::Plain
                                                                                       : FileKind::Stream;
}

bool asks_not_to_wait(const RequestView& request) {
    const uint16_t number = request.header.number;
    const bool has_flags =
        number == SYS_sendto || number == SYS_recvfrom || number == SYS_sendmsg || number == SYS_recvmsg;
    return has_flags && (request.header.arguments[3] & MSG_DONTWAIT) != 0;
}

}  // namespace

std::string name_of_target(int fd) {
    int domain = 0;
    socklen_t size = sizeof domain;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size);
    return domain == AF_UNIX ? policy::kUnixSocket : read_link(link_to(fd));
}

void Descriptors::inherit(std::span<const int> exceptions) {
    const std::unique_ptr<DIR, int (*)(DIR*)> list(opendir("/proc/self/fd"), closedir);
    if (!list) throw Failure("cannot list the open descriptors, because /proc is not mounted");
    while (const dirent* entry = readdir(list.get())) {
        const int fd = std::atoi(entry->d_name);
        if (entry->d_name[0] != '.' && fd != dirfd(list.get()) && std::ranges::count(exceptions, fd) == 0)
            note_opened(fd);
    }
}

FileKind Descriptors::kind_of(int fd) {
    if (!is_open(fd)) return FileKind::Closed;
    if (kinds_[fd] == FileKind::Unknown) kinds_[fd] = examine(fd);
    return kinds_[fd];
}

bool Descriptors::may_block(const RequestView& request) {
    const int fd = static_cast<int>(request.header.arguments[0]);
    const FileKind kind = kind_of(fd);
    if ((kind != FileKind::Socket && kind != FileKind::Stream) || asks_not_to_wait(request)) return false;
    if ((fcntl(fd, F_GETFL) & O_NONBLOCK) == 0) return true;
    note_nonblocking(fd, true);
    return false;
}

long Descriptors::ceiling() const { return std::max<size_t>(FD_SETSIZE, std::bit_ceil(kinds_.size())); }

void Descriptors::note_opened(int fd, FileKind kind) {
    if (static_cast<size_t>(fd) >= kinds_.size()) kinds_.resize(fd + 1, FileKind::Closed);
    kinds_[fd] = kind;
    connections_.resize(kinds_.size(), {0});
    connections_[fd] = {0};
}

void Descriptors::note_exclusive(int fd) { connections_[fd].epoch = epoch_; }

bool Descriptors::is_exclusive(int fd) const { return is_open(fd) && connections_[fd].epoch == epoch_; }

Connection* Descriptors::connection(int fd) {
    return is_exclusive(fd) && kinds_[fd] == FileKind::NonblockingSocket ? &connections_[fd] : nullptr;
}

void Descriptors::note_all_shared() { ++epoch_; }

int Descriptors::take_late_error(int fd) { return is_open(fd) ? std::exchange(connections_[fd].late_error, 0) : 0; }

void Descriptors::note_nonblocking(int fd, bool is_nonblocking) {
    if (!is_socket(kind_of(fd))) return;
    if (is_nonblocking) {
        kinds_[fd] = FileKind::NonblockingSocket;
    } else {
        // Any of them may be a duplicate of this one.
        std::ranges::replace(kinds_, FileKind::NonblockingSocket, FileKind::Socket);
    }
}

void Descriptors::note_outcome(const Call& call, long result) {
    if (is_error(result)) return;
    const auto note_socket = [&](int flags) {
        note_opened(result, (flags & SOCK_NONBLOCK) != 0 ? FileKind::NonblockingSocket : FileKind::Socket);
        note_exclusive(static_cast<int>(result));
    };
    const auto note_pair = [&](size_t index) {
        for (const int fd : *call.object<std::array<int, 2>>(index)) note_opened(fd);
    };
    if (call.row.has(kOpens)) note_opened(result);
    const uint16_t number = call.row.number;
    if (number == SYS_dup || number == SYS_dup2 || number == SYS_dup3 ||
        (number == SYS_fcntl && call.row.has(kOpens))) {
        connections_[call.integer(0)].epoch = 0;
        if (kinds_[call.integer(0)] == FileKind::ReadOnly) kinds_[result] = FileKind::ReadOnly;
    }
    switch (number) {
        case SYS_socket: note_socket(call.integer(1)); break;
        case SYS_accept:
        case SYS_accept4:
            note_socket(call.integer(3));
            connections_[result].is_established = true;
            break;
        case SYS_connect: connections_[call.integer(0)].is_established = false; break;
        case SYS_pipe:
        case SYS_pipe2: note_pair(0); break;
        case SYS_socketpair: note_pair(3); break;
        case SYS_flock: may_hold_locks_ = true; break;
        case SYS_ioctl:
            if (call.integer(1) == FIONBIO) note_nonblocking(call.integer(0), *call.object<int>(2) != 0);
            break;
        case SYS_fcntl:
            if (call.integer(1) == F_SETFL) {
                note_nonblocking(call.integer(0), (call.integer(2) & O_NONBLOCK) != 0);
            } else if (call.row.arguments[2].is_buffer() || call.integer(1) == F_SETLEASE) {
                may_hold_locks_ = true;
            }
            break;
        default:
            if (call.row.has(kTransfers) && call.row.type == Class::Input && result > 0 && is_open(call.integer(0)) &&
                is_socket(kinds_[call.integer(0)])) {
                last_read_socket_ = call.integer(0);
                connections_[last_read_socket_].is_established = true;
            }
    }
}

long Descriptors::close(int fd) {
    if (!is_open(fd)) return -EBADF;
    // Closing any descriptor of a file releases the process's locks on it, and others see that.
    if (kinds_[fd] != FileKind::ReadOnly || may_hold_locks_) process().variants->await_agreement();
    if (!process().variants->held_sends().detach_file(fd)) process().variants->await_agreement();
    kinds_[fd] = FileKind::Closed;
    return raw_syscall(SYS_close, fd);
}

long Descriptors::close_range(unsigned first, unsigned last, int flags) {
    if (first > last || (flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)) != 0) return -EINVAL;
    for (size_t fd = first; fd <= last && fd < kinds_.size(); ++fd) {
        if (!is_open(fd)) continue;
        if ((flags & CLOSE_RANGE_CLOEXEC) != 0) {
            fcntl(fd, F_SETFD, FD_CLOEXEC);
        } else {
            close(fd);
        }
    }
    return 0;
}

void Descriptors::close_for_exec() {
    for (size_t fd = 0; fd < kinds_.size(); ++fd) {
        if (is_open(fd) && (fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0) close(fd);
    }
}

void Descriptors::add_context(Alarm& alarm) const {
    socklen_t size = alarm.last_peer.size();
    getpeername(last_read_socket_, reinterpret_cast<sockaddr*>(alarm.last_peer.data()), &size);

    const RequestHeader& header = alarm.expected.header;
    const Row* row = alarm.has_expected ? find_row(header.number, header.arguments) : nullptr;
    if (row != nullptr && row->arguments[0].kind == Kind::Descriptor && is_open(header.arguments[0])) {
        name_of_target(static_cast<int>(header.arguments[0]))
            .copy(alarm.target_path.data(), alarm.target_path.size() - 1);
    }
}

}  // namespace mvee::executor
