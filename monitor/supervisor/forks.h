// Lets each variant fork once, when its executor has. This is the only time that a variant is traced.
#pragma once

#include <map>
#include <set>

#include "monitor/supervisor/variant.h"

namespace mvee::supervisor {

class Forks {
public:
    // `files` are the child's log and rings.
    std::shared_ptr<Group> begin(const std::shared_ptr<Group>& parent, std::span<const Descriptor> files);

    void note_stop(pid_t id, int status);
    void note_death(pid_t id);

private:
    struct Fork {
        std::shared_ptr<Group> parent;  // It must live until it has forked.
        std::weak_ptr<Group> child;
        size_t variant;
    };

    void note_child(const Fork& fork, pid_t child);
    void guide_child(pid_t id, int status);

    std::map<pid_t, Fork> parents_;
    // A child is traced until it has arranged to die with the supervisor.
    std::set<pid_t> children_;
    std::map<pid_t, int> early_stops_;  // Of children whose parent has yet to report them.
};

}  // namespace mvee::supervisor
