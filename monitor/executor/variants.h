// The variants of one process as the executor deals with them: their requests, their log, and all waiting for them.
#pragma once

#include <functional>

#include "monitor/base/clock.h"
#include "monitor/executor/comparator.h"
#include "monitor/executor/held_sends.h"
#include "monitor/executor/pacer.h"
#include "monitor/protocol/event.h"
#include "monitor/protocol/supervisor_messages.h"
#include "monitor/syscalls/request_view.h"
#include "monitor/x86_64/processor.h"

namespace mvee::executor {

// The upper half of a channel's number, which tells the programs of one process apart.
inline uint64_t draw_channel_serial() { return static_cast<uint64_t>(read_clock() / 1us) << 32; }

class Variants {
public:
    // Appends the channel's descriptors to `files`.
    Variants(size_t count, std::vector<Descriptor>& files, uint64_t channel);

    void set_number(uint64_t channel) { number_ = channel; }
    void start(StartOrder order, std::span<const Descriptor> channel_files, std::span<const int> program_files);
    void lend_file(int fd, bool may_hold_code);

    // Returns nothing if `wish` has asked for a pause and all variants stand still. They then await a reply.
    std::optional<syscalls::RequestView> next_request(const std::function<PauseReason()>& wish);

    // Whether all have made every request that was taken, and the wait for that.
    bool agree();
    void await_agreement();

    // A send that has been accepted goes out once all have asked for it.
    void hold(const syscalls::RequestView& request) { held_sends_.add(request, comparator_.taken()); }
    HeldSends& held_sends() { return held_sends_; }

    void announce_news(bool has_news);
    void log(Event event, Bytes payload = {});
    void append(Bytes bytes);
    void publish();
    // Dozing variants wake only for this channel's own business. Whoever waits for them elsewhere must rouse them.
    void rouse() { channel_.wake_variants(); }
    void let_rest() { pacer_.let_rest(); }
    bool show_different_numbers() const;

    // While recording: saves the log up to here, and then the record.
    void record_log();
    void record(log::RecordKind kind, Bytes payload, std::span<const int> files = {});
    log::Milestone milestone() const { return {comparator_.taken(), channel_.log().requests_digest}; }

    // A child of vfork is served through its parent's channel, in strict lockstep so that it can die at any time.
    void prepare_to_lend();
    void borrow() { is_borrowed_ = true; }
    bool is_borrowed() const { return is_borrowed_; }
    void give_back();
    // Returns whether the borrower has run at all.
    bool take_back(pid_t borrower);

    std::span<const pid_t> process_ids();
    bool knows_process_ids() const { return !process_ids_.empty(); }

    [[noreturn]] void raise(Alarm alarm);
    [[noreturn]] void reject_last_request() { raise(comparator_.describe_last_as_malformed()); }

private:
    template <typename Awaited, typename Patience>
    void wait(Awaited awaited, Patience patience);
    template <typename Awaited>
    void wait(Awaited awaited);
    void poll();
    bool is_paused();
    void request_pause(PauseReason reason);
    VariantSet standing_still() const;
    void await_room();
    void record_log(log::Milestone milestone);

    uint64_t number_;
    Channel channel_;
    Comparator comparator_;
    Pacer pacer_;
    HeldSends held_sends_;
    uint64_t logged_ = 0, room_end_ = kLogCapacity;
    PauseRequest pause_;
    bool is_borrowed_ = false;
    uint32_t depth_ = 0;  // How many loans of the variants lead to this process, or to its borrower.
    std::vector<pid_t> process_ids_;
};

}  // namespace mvee::executor
