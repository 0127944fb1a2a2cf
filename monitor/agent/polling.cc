#include "monitor/agent/polling.h"

#include <sys/epoll.h>
#include <sys/select.h>

#include <algorithm>
#include <cerrno>

#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"

namespace mvee::agent {
namespace {

// From a pair of descriptors to the program's data. Descriptors are reused, so no entry needs to be removed.
class EventData {
public:
    void set(uint64_t pair, uint64_t data) {
        if (used_ * 2 >= capacity_) grow();
        Entry& entry = slot(pair);
        if (entry.pair == 0) ++used_;
        entry = {pair, data};
    }

    // A process that inherits an epoll instance through exec knows only the descriptor, which is the usual data.
    uint64_t get(uint64_t pair) {
        return capacity_ != 0 && slot(pair).pair != 0 ? slot(pair).data : static_cast<uint32_t>(pair);
    }

private:
    struct Entry {
        uint64_t pair;
        uint64_t data;
    };

    Entry& slot(uint64_t pair) {
        for (size_t index = (pair * 0x9e37'79b9'7f4a'7c15) >> 32;; ++index) {
            Entry& entry = entries_[index & (capacity_ - 1)];
            if (entry.pair == pair || entry.pair == 0) return entry;
        }
    }

    void grow() {
        const std::span<Entry> old{entries_, capacity_};
        capacity_ = std::max<size_t>(capacity_ * 2, kPageSize / sizeof(Entry));
        entries_ = reserve<Entry>(capacity_);
        for (const Entry& entry : old) {
            if (entry.pair != 0) slot(entry.pair) = entry;
        }
        if (!old.empty()) raw_syscall(SYS_munmap, old.data(), old.size_bytes());
    }

    Entry* entries_;
    size_t capacity_, used_;
};

EventData event_data;

}  // namespace

long select_descriptors(uint64_t number, const Arguments& arguments) {
    Call call(number, arguments);
    // Linux reads no further than its table of descriptors reaches, and programs rely on that.
    if (const int count = static_cast<int>(arguments[0]); count > FD_SETSIZE) {
        call.with(0, std::min<long>(count, Call(syscalls::kDescriptorCeiling).ask_quietly()));
    } else if (count < 0) {
        return reject(number, EINVAL);
    }
    if (number == SYS_pselect6 && arguments[5] != 0) {
        const auto mask_and_size = load<std::array<uint64_t, 2>>(arguments[5]);
        if (!mask_and_size) return reject(number, EFAULT);
        call.with(5, (*mask_and_size)[0]).with(6, (*mask_and_size)[1]);
    } else {
        call.with(6, 0);
    }
    return call.ask();
}

long control_epoll(const Arguments& arguments) {
    Call call(SYS_epoll_ctl, arguments);
    if (static_cast<int>(arguments[1]) == EPOLL_CTL_DEL) return call.with(3, 0).ask();
    auto event = load<epoll_event>(arguments[3]);
    if (!event) return reject(SYS_epoll_ctl, EFAULT);

    const uint64_t data = event->data.u64;
    const uint64_t pair = arguments[0] << 32 | static_cast<uint32_t>(arguments[2]);
    event->data.u64 = pair;
    // No other thread may see the event before its data is known.
    const long result = call.with(3, &*event).ask_quietly();
    if (result == 0) event_data.set(pair, data);
    return result;
}

long wait_for_epoll(uint64_t number, const Arguments& arguments) {
    constexpr int kMaxEvents = kPieceSize / sizeof(epoll_event);
    Call call(number, arguments);
    if (static_cast<int>(arguments[2]) > kMaxEvents) call.with(2, kMaxEvents);
    const long count = call.ask();
    for (long index = 0; index < count; ++index) {
        const uint64_t field = arguments[1] + index * sizeof(epoll_event) + offsetof(epoll_event, data);
        store(field, event_data.get(load<uint64_t>(field).value_or(0)));
    }
    return count;
}

}  // namespace mvee::agent
