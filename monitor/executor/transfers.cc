#include "monitor/executor/transfers.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include "monitor/executor/process.h"
#include "monitor/executor/process_files.h"

namespace mvee::executor {
namespace {

using namespace syscalls;

constexpr size_t kData = 1, kLength = 2, kFlags = 3, kName = 4, kNameLength = 5, kControl = 6, kControlLength = 7;

// Returns false as soon as `visit(fd)` does.
template <typename Visitor>
bool for_each_passed_descriptor(std::span<const std::byte> control, Visitor visit) {
    while (control.size() >= sizeof(cmsghdr)) {
        cmsghdr header{};
        std::memcpy(&header, control.data(), sizeof header);
        if (header.cmsg_len < sizeof header || header.cmsg_len > control.size()) break;
        const bool has_rights = header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS;
        for (size_t offset = sizeof header; has_rights && offset + sizeof(int) <= header.cmsg_len;
             offset += sizeof(int)) {
            int fd = 0;
            std::memcpy(&fd, control.data() + offset, sizeof fd);
            if (!visit(fd)) return false;
        }
        control = control.subspan(std::min<size_t>(CMSG_ALIGN(header.cmsg_len), control.size()));
    }
    return true;
}

msghdr message_of(const Call& call, iovec& data) {
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_name = call.buffer(kName).data();
    message.msg_control = call.buffer(kControl).data();
    return message;
}

long send_message(Twin& twin, const Call& call, iovec& data) {
    if (!for_each_passed_descriptor(call.buffer(kControl), [](int fd) { return process().descriptors.is_open(fd); })) {
        return -EBADF;
    }
    if (!call.buffer(kControl).empty()) process().descriptors.note_sockets_shared();
    msghdr message = message_of(call, data);
    message.msg_namelen = call.integer(kNameLength);
    message.msg_controllen = call.arguments[kControlLength];
    return twin.run(call, SYS_sendmsg, {call.arguments[0], to_word(&message), call.arguments[kFlags]});
}

long receive_message(Twin& twin, const Call& call, iovec& data) {
    auto* name_length = call.object<uint32_t>(kNameLength);
    auto* control = call.object<ControlLength>(kControlLength);
    if (name_length == nullptr || control == nullptr) return -EFAULT;
    msghdr message = message_of(call, data);
    message.msg_namelen = *name_length;
    message.msg_controllen = control->length;
    const long result = twin.run(call, SYS_recvmsg, {call.arguments[0], to_word(&message), call.arguments[kFlags]});
    if (result < 0) return result;
    *name_length = message.msg_namelen;
    *control = {static_cast<uint32_t>(message.msg_controllen), static_cast<uint32_t>(message.msg_flags)};
    const std::span received = call.buffer(kControl);
    for_each_passed_descriptor(received.first(std::min(received.size(), message.msg_controllen)), [](int fd) {
        process().descriptors.note_opened(fd);
        return true;
    });
    return result;
}

long move_data(Twin& twin, const Call& call) {
    iovec data{call.buffer(kData).data(), call.arguments[kLength]};
    switch (call.row.number) {
        case SYS_sendmsg: return send_message(twin, call, data);
        case SYS_recvmsg: return receive_message(twin, call, data);
        case SYS_getrandom:
            return twin.run(call, SYS_getrandom, {call.arguments[kData], data.iov_len, call.arguments[0]});
        default: break;
    }
    if (!call.row.has(kVectored)) return twin.run(call);
    Arguments arguments = call.arguments;
    arguments[kData] = to_word(&data);
    arguments[kLength] = 1;
    return twin.run(call, call.row.number, arguments);
}

// A read from a pipe or a socket returns what is there, and asking for more could block.
bool would_go_on(const Call& call) {
    if (call.row.type == Class::Effect || call.row.number == SYS_getrandom) return true;
    if (call.row.number == SYS_recvfrom || call.row.number == SYS_recvmsg) {
        return (call.integer(kFlags) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    }
    const FileKind kind = process().descriptors.kind_of(call.integer(0));
    return kind == FileKind::Plain || kind == FileKind::ReadOnly || kind == FileKind::Maps;
}

}  // namespace

long transfer(Twin& twin, Call& call) {
    const bool writes = call.row.type == Class::Effect;
    long result = move_data(twin, call);
    if (result == -EINVAL && writes && !call.buffer(kData).empty()) {
        // Direct I/O wants its buffer aligned.
        call.copy_input(kData);
        result = move_data(twin, call);
    }
    if (result <= 0) return result;
    if ((call.flags & kMorePieces) != 0 && to_word(result) == call.arguments[kLength] && would_go_on(call)) {
        call.result_flags = kSendNextPiece;
    }
    if (!writes && call.row.number != SYS_getrandom &&
        process().descriptors.kind_of(call.integer(0)) == FileKind::Maps) {
        relocate_map_text(call, result);
    }
    return result;
}

}  // namespace mvee::executor
