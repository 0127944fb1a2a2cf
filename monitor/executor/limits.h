// Resource limits. Those on memory bind the variants and not the executor, so they are only kept here.
#pragma once

#include <sys/resource.h>

#include <map>

#include "monitor/protocol/agent_messages.h"

namespace mvee::executor {

class Call;
class Twin;

class Limits {
public:
    void inherit();
    long perform(Twin& twin, Call& call);
    MemoryLimits on_memory() const;

private:
    std::map<int, rlimit> kept_;
};

// Lifts one of the program's soft limits for something that the executor does for itself.
class RaisedLimit {
public:
    explicit RaisedLimit(__rlimit_resource resource) : resource_(resource) {
        getrlimit(resource, &old_);
        const rlimit raised{old_.rlim_max, old_.rlim_max};
        if (old_.rlim_cur != old_.rlim_max) setrlimit(resource, &raised);
    }
    RaisedLimit(const RaisedLimit&) = delete;
    ~RaisedLimit() {
        if (old_.rlim_cur != old_.rlim_max) setrlimit(resource_, &old_);
    }

    rlim_t ceiling() const { return old_.rlim_max; }

private:
    __rlimit_resource resource_;
    rlimit old_{};
};

}  // namespace mvee::executor
