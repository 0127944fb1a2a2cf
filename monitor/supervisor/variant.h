// One variant process, as its parent sees it.
#pragma once

#include <memory>
#include <string>

#include "monitor/base/mapping.h"
#include "monitor/base/messages.h"
#include "monitor/protocol/channel.h"
#include "monitor/protocol/supervisor_messages.h"

namespace mvee::supervisor {

struct Variant {
    pid_t id = 0;  // Zero before a fork has made it, and once it has been reaped.
    Descriptor socket;
    Window window{};
    Layout layout{};
    uint64_t start_in_file = 0;

    void signal(int number) const;

    // A sound agent takes each message before the next is sent. One that lets them pile up is killed.
    void send(Bytes message, std::span<const int> descriptors = {}) const;
};

// The variants of one process. They die with the last executor that uses them.
struct Group {
    Group() = default;
    Group(const Group&) = delete;
    ~Group();

    // `files` are the log and the rings.
    void attach(uint64_t number, std::span<const Descriptor> files);
    CallCounts call_counts() const { return first_ring ? first_ring.as<RequestRing>().call_counts : CallCounts{}; }

    uint64_t channel = 0;
    std::vector<Variant> variants;
    Mapping first_ring, log;
};

// Starts agents, which lock themselves in and then wait for a StartMessage.
class AgentFactory {
public:
    AgentFactory();
    Variant spawn();

private:
    Descriptor agent_file_;
    std::string filter_;
};

}  // namespace mvee::supervisor
