#include "monitor/supervisor/listeners.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "monitor/base/files.h"
#include "monitor/protocol/keeper_messages.h"

namespace mvee::supervisor {

bool Listeners::note_listening(Descriptor& socket) {
    const auto known =
        std::ranges::find(kept_, inode_of(socket.get()), [](const Kept& kept) { return inode_of(kept.socket.get()); });
    if (known != kept_.end()) return !std::exchange(known->is_announced, true);
    if (kept_.size() >= kMaxKeptListeners) return false;
    kept_.push_back({Descriptor(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)), true, true});
    return true;
}

int Listeners::find(const BindOrder& order) {
    for (Kept& kept : kept_) {
        std::array<char, sizeof order.address> address{};
        socklen_t size = address.size();
        getsockname(kept.socket.get(), reinterpret_cast<sockaddr*>(address.data()), &size);
        if (address != order.address || (kept.is_claimed && !order.is_in_use)) continue;
        kept.is_claimed = true;
        return kept.socket.get();
    }
    return -1;
}

}  // namespace mvee::supervisor
