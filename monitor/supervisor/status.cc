#include "monitor/supervisor/status.h"

#include <nlohmann/json.hpp>

#include "monitor/protocol/status_socket.h"
#include "monitor/report/text.h"

namespace mvee::supervisor {

Descriptor listen_for_status() {
    Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const StatusAddress address(kStatusSocketPrefix + std::to_string(getpid()));
    return bind(listener.get(), address.get(), address.size()) == 0 && listen(listener.get(), SOMAXCONN) == 0
               ? std::move(listener)
               : Descriptor();
}

void send_status(int listener, const Status& status, std::span<const Group* const> groups) {
    const Descriptor client(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    if (const auto user = user_of_peer(client.get()); user != geteuid() && user != 0) return;

    CallCounts counts = status.finished;
    for (const Group* group : groups) counts += group->call_counts();
    nlohmann::json protections{"disjoint addresses"};
    if (status.is_position_independent) protections.push_back("disjoint code");
    if (status.code_differs) protections.push_back("different builds");
    if (status.permutes_calls) protections.push_back("permuted calls");
    if (status.is_strict) protections.push_back("strict lockstep");
    const std::string text = nlohmann::json{
        {"pid", status.process},
        {"program", report::escape(status.program)},
        {"variants", status.variant_count},
        {"processes", groups.size()},
        {"protections", protections},
        {"calls", counts.all},
        {"trapped_calls", counts.trapped},
        {"refused", status.refusals},
        {"alarms",
         status.alarms}}.dump();
    send_message(client.get(), {std::as_bytes(std::span(text))}, {}, MSG_DONTWAIT);
}

}  // namespace mvee::supervisor
