// The variants of one process as the executor deals with them: their requests, their log, and all waiting for them.
#pragma once

#include <functional>

#include "monitor/executor/comparator.h"
#include "monitor/protocol/event.h"
#include "monitor/syscalls/request_view.h"
#include "monitor/x86_64/processor.h"

namespace mvee::executor {

class Variants {
public:
    Variants(size_t count, std::vector<Descriptor>& files);

    // Returns nothing if `wish` has asked for a pause and all variants stand still. They then await a reply.
    std::optional<syscalls::RequestView> next_request(const std::function<PauseReason()>& wish);

    // Whether all have made every request that was taken, and the wait for that.
    bool agree();
    void await_agreement();

    void log(Event event, Bytes payload = {});
    void publish();

    // A child of vfork is served through its parent's channel, in strict lockstep so that it can die at any time.
    void prepare_to_lend();
    void borrow() { is_borrowed_ = true; }
    void give_back();
    // Returns whether the borrower has run at all.
    bool take_back(pid_t borrower);

    std::span<const pid_t> process_ids();
    bool knows_process_ids() const { return !process_ids_.empty(); }

    [[noreturn]] void raise(Alarm alarm);

private:
    template <typename Awaited, typename Patience>
    void wait(Awaited awaited, Patience patience);
    template <typename Awaited>
    void wait(Awaited awaited);
    void poll();
    bool is_paused();
    void request_pause(PauseReason reason);
    VariantSet standing_still() const;
    void append(Bytes bytes);
    void await_room();

    Channel channel_;
    Comparator comparator_;
    uint64_t logged_ = 0, room_end_ = kLogCapacity;
    PauseRequest pause_;
    bool is_borrowed_ = false;
    uint32_t depth_ = 0;  // How many loans of the variants lead to this process, or to its borrower.
    std::vector<pid_t> process_ids_;
};

}  // namespace mvee::executor
