#include "monitor/executor/waiting_calls.h"

#include <linux/futex.h>

#include "monitor/executor/process.h"

namespace mvee::executor {

long poll_descriptors(Twin& twin, Call& call) {
    const size_t timeout = call.row.number == SYS_poll ? 2 : 3;
    const bool sets_mask = call.row.number == SYS_epoll_pwait && !call.is_null(4);
    if (!call.may_block || sets_mask || process().takes_turns() || !process().variants->held_sends().empty())
        return twin.run(call);
    // What is ready already can be served to the first variant that asks.
    if (call.integer(timeout) == 0 || !process().variants->agree()) {
        const syscalls::Arguments& given = call.arguments;
        const long result = raw_syscall(call.row.number, given[0], given[1], timeout == 2 ? 0 : given[2], 0, 0, 0);
        if (result != 0 || call.integer(timeout) == 0) return result;
    }
    return twin.run(call);
}

long select_with_mask(Twin& twin, const Call& call) {
    const std::array mask_and_size{call.arguments[5], call.arguments[6]};
    syscalls::Arguments arguments = call.arguments;
    arguments[5] = to_word(mask_and_size.data());
    return twin.run(call, SYS_pselect6, arguments);
}

long wait_on_futex(Twin& twin, const Call& call) {
    const int operation = call.integer(1) & (FUTEX_CLOCK_REALTIME | FUTEX_WAIT_BITSET);
    if (operation != call.integer(1) || (operation & FUTEX_WAIT_BITSET) % FUTEX_WAIT_BITSET != 0) return -ENOSYS;
    // The agent will be back once it has run the handlers that are due.
    if (!call.may_block) return 0;
    Process& self = process();
    Baton::Waiter& waiter = self.baton.enlist(self.id, call.arguments[0], call.integer(3));
    const long result =
        twin.run(call, SYS_futex,
                 {to_word(&waiter.is_waiting), to_word(operation), 1, call.arguments[2], 0, FUTEX_BITSET_MATCH_ANY});
    const bool was_woken = waiter.is_waiting == 0;
    self.baton.dismiss(waiter);
    return was_woken ? 0 : result;
}

}  // namespace mvee::executor
