// What a supervisor tells the keeper, which restarts and refreshes the program.
// The keeper sends only signal numbers, for a daemon. Closing its socket ends the program.
#pragma once

#include <cstddef>

namespace mvee {

inline constexpr size_t kMaxKeptListeners = 96;

enum class Notice : char {
    Listens,  // Comes with the socket.
    Alarm,
    Failure,
};

}  // namespace mvee
