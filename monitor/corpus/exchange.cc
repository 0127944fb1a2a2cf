#include "monitor/corpus/exchange.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "monitor/base/failure.h"

namespace mvee::corpus {
namespace {

constexpr size_t kErrorsKept = 4096;
constexpr size_t kMaxUnread = 64 << 20;
constexpr auto kTick = 10ms;
// A server may diverge just after it has hung up.
constexpr auto kGrace = 250ms;

sockaddr_in loopback(in_port_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

Descriptor make_socket(int flags) {
    return Descriptor(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "cannot create a socket"));
}

void keep_last(std::string& text, size_t size) { text.erase(0, text.size() - std::min(size, text.size())); }

// Writes what fits. False if the other side takes no more.
bool write_some(const Descriptor& sink, std::string_view& rest) {
    const ssize_t size = write(sink.get(), rest.data(), rest.size());
    if (size > 0) rest.remove_prefix(size);
    return size >= 0 || errno == EAGAIN;
}

class Exchange {
public:
    Exchange(Job& job, const Script& script) : job_(job), script_(script), input_(script.standard_input) {
        seen_.saw_output = script.output.empty();
    }

    Observation run(Duration deadline) {
        while (!seen_.wait_status && read_clock() < deadline) {
            if (job_.input && (!write_some(job_.input, input_) || input_.empty())) job_.input = {};
            if (!script_.conversation.empty()) converse();
            wait();
            read_streams();
        }
        while (seen_.wait_status && read_streams()) continue;
        if (is_connected_) take_turns();
        return seen_;
    }

private:
    void wait() {
        std::array<pollfd, 5> watched{
            {{job_.end_notice(), POLLIN, 0},
             {job_.input.get(), POLLOUT, 0},
             {job_.output.get(), POLLIN, 0},
             {job_.errors.get(), POLLIN, 0},
             {server_.get(), static_cast<short>(POLLIN | (unsent_.empty() ? 0 : POLLOUT)), 0}}};
        poll(watched.data(), watched.size(), kTick.count());
        if (watched[0].revents != 0) seen_.wait_status = job_.read_wait_status();
    }

    // Returns what has come. `overlap` carries the end of it along, as a text may be split between two reads.
    std::string read_some(Descriptor& source, std::string& overlap) {
        if (!source) return {};
        std::array<char, 65536> buffer;
        const ssize_t size = read(source.get(), buffer.data(), buffer.size());
        if (size == 0 || (size < 0 && errno != EAGAIN)) source = {};
        if (size <= 0) return {};
        overlap.append(buffer.data(), size);
        seen_.saw_marker |= !script_.marker.empty() && overlap.find(script_.marker) != std::string::npos;
        seen_.saw_output |= overlap.find(script_.output) != std::string::npos;
        keep_last(overlap, std::max(script_.marker.size(), script_.output.size()));
        return {buffer.data(), static_cast<size_t>(size)};
    }

    bool read_streams() {
        const std::string output = read_some(job_.output, overlaps_[0]);
        const std::string errors = read_some(job_.errors, overlaps_[1]);
        const std::string reply = read_some(server_, overlaps_[2]);
        keep_last(seen_.last_errors += errors, kErrorsKept);
        if (seen_.turns_done < script_.conversation.size() && unread_.size() < kMaxUnread) unread_ += reply;
        return !output.empty() || !errors.empty() || !reply.empty();
    }

    void try_to_connect() {
        Descriptor attempt = make_socket(SOCK_NONBLOCK);
        const sockaddr_in address = loopback(script_.port);
        if (connect(attempt.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
            pollfd progress{attempt.get(), POLLOUT, 0};
            if (errno != EINPROGRESS || poll(&progress, 1, 1000) != 1 || progress.revents != POLLOUT) return;
        }
        server_ = std::move(attempt);
        is_connected_ = true;
    }

    bool send(const std::string& text) {
        if (unsent_.empty()) unsent_ = text;
        return server_ && write_some(server_, unsent_) && unsent_.empty();
    }

    bool receive(const std::string& text) {
        const size_t place = unread_.find(text);
        if (place == std::string::npos) {
            keep_last(unread_, text.size());
            return false;
        }
        unread_.erase(0, place + text.size());
        return true;
    }

    void take_turns() {
        while (seen_.turns_done < script_.conversation.size()) {
            const Script::Turn& turn = script_.conversation[seen_.turns_done];
            if (!(turn.is_send ? send(turn.text) : receive(turn.text))) return;
            if (++seen_.turns_done == script_.conversation.size()) shutdown(server_.get(), SHUT_WR);
        }
    }

    void converse() {
        if (!is_connected_) try_to_connect();
        if (!is_connected_) return;
        take_turns();
        if (server_ || seen_.was_asked_to_stop) return;
        if (!stop_time_) stop_time_ = read_clock() + kGrace;
        if (read_clock() < *stop_time_) return;
        job_.ask_to_stop();
        seen_.was_asked_to_stop = true;
    }

    Job& job_;
    const Script& script_;
    Observation seen_;
    std::string_view input_, unsent_;
    std::string unread_;
    std::array<std::string, 3> overlaps_;
    Descriptor server_;
    bool is_connected_ = false;
    std::optional<Duration> stop_time_;
};

}  // namespace

in_port_t free_port() {
    const Descriptor probe = make_socket(0);
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    checked(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), "cannot find a free port");
    checked(getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), "cannot find a free port");
    return ntohs(address.sin_port);
}

Observation exchange(Job& job, const Script& script, Duration deadline) { return Exchange(job, script).run(deadline); }

}  // namespace mvee::corpus
