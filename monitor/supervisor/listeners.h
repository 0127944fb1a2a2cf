// Listening sockets that outlive one generation of the program, so that no connection is refused between two.
#pragma once

#include <vector>

#include "monitor/base/descriptor.h"
#include "monitor/protocol/supervisor_messages.h"

namespace mvee::supervisor {

class Listeners {
public:
    void inherit(Descriptor socket) { kept_.push_back({std::move(socket), false}); }
    // Returns false if the keeper knows already that this generation uses the socket, or has no room for it.
    bool note_listening(Descriptor& socket);
    // A socket that is bound to the address, or -1.
    int find(const BindOrder& order);

private:
    struct Kept {
        Descriptor socket;
        bool is_claimed;
        bool is_announced = false;
    };
    std::vector<Kept> kept_;
};

}  // namespace mvee::supervisor
