#include "monitor/executor/guards.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <climits>
#include <set>

#include "monitor/executor/process.h"
#include "monitor/executor/process_files.h"
#include "monitor/executor/supervisor_link.h"

namespace mvee::executor {
namespace {

using namespace syscalls;

constexpr int kNoDescriptor = INT_MAX;
constexpr size_t kMaxRemembered = 256;

// The options whose value is plain data. Others hold pointers or descriptors, or keep using a buffer after the call.
bool is_plain_option(int level, int name) {
    constexpr int kFirstFirewallOption = 64;
    switch (level) {
        case SOL_SOCKET:
            return name <= SO_BUF_LOCK && name != SO_ATTACH_FILTER && name != SO_ZEROCOPY &&
                   (name < SO_ATTACH_BPF || name > SO_ATTACH_REUSEPORT_EBPF);
        case SOL_IP: return name < kFirstFirewallOption;
        case SOL_IPV6: return name <= IPV6_FREEBIND && name != kFirstFirewallOption && name != kFirstFirewallOption + 1;
        case SOL_TCP: return name <= TCP_TX_DELAY && name != TCP_ZEROCOPY_RECEIVE;
        case IPPROTO_UDP:
        case IPPROTO_UDPLITE:
        case SOL_ICMPV6:
        case SOL_RAW:
        case SOL_NETLINK:
        case SOL_ALG:
        case SOL_TLS: return true;
        default: return false;
    }
}

long report(RefusalOrder order, std::string_view detail) {
    static std::set<std::tuple<uint64_t, uint32_t, std::string>> reported;
    process().variants->await_agreement();
    if (reported.size() < kMaxRemembered && reported.emplace(order.number, order.command, detail).second) {
        detail.copy(order.detail.data(), order.detail.size() - 1);
        supervisor::ask(order);
    }
    return order.error > 0 && order.error < EHWPOISON ? -order.error : -ENOSYS;
}

long check_particulars(const Call& call) {
    const uint16_t number = call.row.number;
    switch (number) {
        case SYS_kill: return call.integer(0) == -1 ? refuse(number, 0, EPERM, "a signal to every process") : 0;
        case SYS_getsockopt:
        case SYS_setsockopt:
            if (is_plain_option(call.integer(1), call.integer(2))) return 0;
            return refuse(number, 0, ENOPROTOOPT, fmt::format("level {}, option {}", call.integer(1), call.integer(2)));
        case SYS_fcntl: {
            const auto* owner = call.integer(1) == F_SETOWN_EX ? call.object<f_owner_ex>(2) : nullptr;
            return owner != nullptr && supervisor::owns(owner->pid) ? -ESRCH : 0;
        }
        case SYS_dup2:
        case SYS_dup3: return supervisor::vacate(call.integer(1)) ? 0 : -EBADF;
        default: return 0;
    }
}

}  // namespace

long keep_from_monitor(Call& call) {
    if (process().settings.policy.denied_calls[call.row.number]) return deny(call.row.number, EPERM);
    for (size_t index = 0; index < kMaxArguments; ++index) {
        const Argument& argument = call.row.arguments[index];
        if (argument.kind == Kind::Descriptor) {
            const int fd = call.integer(index);
            if (fd >= 0 && !process().descriptors.is_open(fd)) call.arguments[index] = kNoDescriptor;
        } else if (argument.kind == Kind::Process) {
            if (supervisor::owns(call.integer(index))) return -ESRCH;
        } else if (argument.shape == Shape::Path) {
            if (names_own_executable(call.string(index))) call.replace_string(index, process().program.path);
        } else if (argument.shape == Shape::Signals) {
            if (auto* signals = call.object<SignalSet>(index)) *signals &= ~signal_bit(kOwnSignal);
        }
    }
    return check_particulars(call);
}

long deny(uint64_t number, int error, std::string_view detail) { return report({number, 0, error, true, {}}, detail); }

long refuse(uint64_t number, uint32_t command, int error, std::string_view detail) {
    return report({number, command, error, false, {}}, detail);
}

}  // namespace mvee::executor
