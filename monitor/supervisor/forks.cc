#include "monitor/supervisor/forks.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "monitor/base/failure.h"

namespace mvee::supervisor {
namespace {

// What the filter says with each call that it traces.
constexpr unsigned long kCloneCall = 0;

int event_of(int status) { return status >> 16; }

unsigned long message_of(pid_t id) {
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, id, nullptr, &message);
    return message;
}

void resume(pid_t id, int status) { ptrace(PTRACE_CONT, id, nullptr, event_of(status) == 0 ? WSTOPSIG(status) : 0); }

}  // namespace

std::shared_ptr<Group> Forks::begin(const std::shared_ptr<Group>& parent, std::span<const Descriptor> files) {
    auto child = std::make_shared<Group>();
    for (size_t index = 0; index < parent->variants.size(); ++index) {
        const Variant& original = parent->variants[index];
        auto [ours, theirs] = make_socket_pair();
        child->variants.push_back({0, std::move(ours), original.window, original.layout, original.start_in_file});
        // A variant that has asked again without having forked is not following the protocol.
        if (original.id == 0 || !parents_.emplace(original.id, Fork{parent, child, index}).second ||
            children_.contains(original.id)) {
            original.signal(SIGKILL);
            continue;
        }
        if (ptrace(PTRACE_SEIZE, original.id, nullptr,
                   PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL) != 0 &&
            errno != ESRCH) {
            throw Failure(std::string("cannot trace a variant through fork: ") + std::strerror(errno));
        }
        original.send(bytes_of(ForkMessage{}), std::array{theirs.get(), files[index + 1].get(), files[0].get()});
    }
    return child;
}

void Forks::note_stop(pid_t id, int status) {
    if (const auto parent = parents_.find(id); parent == parents_.end()) {
        guide_child(id, status);
    } else if (event_of(status) == PTRACE_EVENT_FORK) {
        const auto child = static_cast<pid_t>(message_of(id));
        ptrace(PTRACE_DETACH, id, nullptr, 0);
        note_child(parents_.extract(parent).mapped(), child);
    } else {
        resume(id, status);
    }
}

void Forks::note_child(const Fork& fork, pid_t child) {
    if (const std::shared_ptr<Group> group = fork.child.lock()) {
        group->variants[fork.variant].id = child;
    } else {
        kill(child, SIGKILL);
    }
    children_.insert(child);
    if (const auto stop = early_stops_.extract(child)) guide_child(child, stop.mapped());
}

void Forks::guide_child(pid_t id, int status) {
    if (!children_.contains(id)) {
        early_stops_[id] = status;
    } else if (event_of(status) != PTRACE_EVENT_SECCOMP) {
        resume(id, status);
    } else if (message_of(id) == kCloneCall) {
        kill(id, SIGKILL);
    } else {
        children_.erase(id);
        ptrace(PTRACE_DETACH, id, nullptr, 0);
    }
}

void Forks::note_death(pid_t id) {
    parents_.erase(id);
    children_.erase(id);
    early_stops_.erase(id);
}

}  // namespace mvee::supervisor
