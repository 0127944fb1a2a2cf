// Each supervisor answers on an abstract Unix socket, which leaves no file behind. Both ends check the other's user.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>

namespace mvee {

inline constexpr char kStatusSocketPrefix[] = "mvee-status/";

class StatusAddress {
public:
    explicit StatusAddress(const std::string& name)
        : size_(offsetof(sockaddr_un, sun_path) + 1 + name.copy(address_.sun_path + 1, sizeof address_.sun_path - 1)) {}

    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
    socklen_t size() const { return size_; }

private:
    sockaddr_un address_{AF_UNIX, {}};
    socklen_t size_;
};

inline std::optional<uid_t> user_of_peer(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional(peer.uid) : std::nullopt;
}

}  // namespace mvee
