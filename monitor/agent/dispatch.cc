#include "monitor/agent/dispatch.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/sem.h>

#include <cerrno>

#include "monitor/agent/channel.h"
#include "monitor/agent/clocks.h"
#include "monitor/agent/futexes.h"
#include "monitor/agent/lifecycle.h"
#include "monitor/agent/loader.h"
#include "monitor/agent/memory_calls.h"
#include "monitor/agent/polling.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/shared_files.h"
#include "monitor/agent/signals.h"
#include "monitor/agent/transfers.h"

namespace mvee::agent {
namespace {

using namespace syscalls;

long perform_by_table(uint64_t number, const Arguments& arguments) {
    const std::span<const Row> rows = number < kStart ? rows_of(number) : std::span<const Row>{};
    if (rows.empty()) return refuse(number, 0, ENOSYS);
    const Row* row = find_row(number, arguments);
    if (row == nullptr) {
        return refuse(number, arguments[rows.front().command.argument], number == SYS_ioctl ? ENOTTY : EINVAL);
    }
    return row->has(kTransfers) ? transfer(*row, arguments) : Call(number, arguments).ask();
}

// Only the kernel knows how many values GETALL and SETALL move.
long control_semaphores(Arguments arguments) {
    if (const int command = static_cast<int>(arguments[2]); command == GETALL || command == SETALL) {
        semid_ds set{};
        if (const long result = Call(SYS_semctl, arguments[0], 0, IPC_STAT, &set).ask_quietly(); result < 0)
            return result;
        arguments[1] = set.sem_nsems;
    }
    return perform_by_table(SYS_semctl, arguments);
}

long list_interfaces(const Arguments& arguments) {
    const auto list = load<ifconf>(arguments[2]);
    if (!list) return reject(SYS_ioctl, EFAULT);
    const long length =
        Call(SYS_ioctl, arguments[0], SIOCGIFCONF, to_word(list->ifc_buf), list->ifc_buf == nullptr ? 0 : list->ifc_len)
            .ask();
    if (length < 0) return length;
    return store<int>(arguments[2], length) ? 0 : -EFAULT;
}

long set_id_address(uint64_t address) {
    Call(SYS_set_tid_address).tell();
    threads::current->clear_id_address = address;
    return threads::entry_of(threads::current).id;
}

long perform(uint64_t number, const Arguments& a) {
    switch (number) {
        case SYS_sendmsg: return send_message(a[0], a[1], a[2]);
        case SYS_recvmsg: return receive_message(a[0], a[1], a[2]);
        case SYS_sendmmsg: return send_messages(a);
        case SYS_recvmmsg: return receive_messages(a);
        case SYS_sendfile: return send_file(a);
        case SYS_getrandom: return get_random(a[0], a[1], a[2]);

        case SYS_clock_gettime:
        case SYS_gettimeofday:
        case SYS_time: return read_time(number, a);

        case SYS_ioctl: return static_cast<int>(a[1]) == SIOCGIFCONF ? list_interfaces(a) : perform_by_table(number, a);
        case SYS_close: return static_cast<int>(a[0]) < 0 ? reject(number, EBADF) : perform_by_table(number, a);
        case SYS_select:
        case SYS_pselect6: return select_descriptors(number, a);
        case SYS_epoll_ctl: return control_epoll(a);
        case SYS_epoll_wait:
        case SYS_epoll_pwait:
        case SYS_epoll_pwait2: return wait_for_epoll(number, a);

        case SYS_mmap: return map_memory(a);
        case SYS_munmap: return unmap_memory(a[0], a[1]);
        case SYS_mprotect: return protect_memory(a[0], a[1], a[2]);
        case SYS_mremap: return remap_memory(a);
        case SYS_brk: return move_break(a[0]);
        case SYS_madvise:
        case SYS_msync: return advise_memory(number, a[0], a[1], a[2]);
        case SYS_mincore: return report_residence(a[0], a[1], a[2]);
        case SYS_mlock:
        case SYS_mlock2:
        case SYS_munlock:
        case SYS_mlockall:
        case SYS_munlockall: return lock_memory(number, a);
        case SYS_shmat: return attach_segment(a[0], a[1], a[2]);
        case SYS_shmdt: return detach_segment(a[0]);
        case SYS_semctl: return control_semaphores(a);
        case SYS_setrlimit:
        case SYS_prlimit64: return set_limit(number, a);

        case SYS_rt_sigaction: return signals::set_action(a);
        case SYS_sigaltstack: return signals::set_stack(a[0], a[1]);
        case SYS_rt_sigtimedwait: return signals::wait_for_signal(a);
        case SYS_rt_sigqueueinfo:
        case SYS_pidfd_send_signal: return signals::queue_signal(number, a, 2);
        case SYS_rt_tgsigqueueinfo: return signals::queue_signal(number, a, 3);
        case SYS_timer_create: return signals::create_timer(a);

        case SYS_clone: return clone_task(a);
        case SYS_fork: return clone_task({SIGCHLD});
        case SYS_vfork: return clone_task({CLONE_VM | CLONE_VFORK | SIGCHLD});
        case SYS_execve: return execute({static_cast<uint64_t>(AT_FDCWD), a[0], a[1], a[2]});
        case SYS_execveat: return execute(a);
        case SYS_exit: return exit_thread(a[0]);
        case SYS_exit_group: return exit_process(a[0]);
        case SYS_futex: return futexes::perform(a);
        case SYS_set_robust_list: return futexes::set_robust_list(a[0], a[1]);
        case SYS_get_robust_list: return futexes::get_robust_list(a);
        case SYS_set_tid_address: return set_id_address(a[0]);
        case SYS_arch_prctl: return threads::set_segment_base(static_cast<uint32_t>(a[0]), a[1]);

        // Runtimes try these first and do well without, so they are not worth a report.
        case SYS_prctl:
            return static_cast<int>(a[0]) == PR_SET_VMA ? reject(number, EINVAL) : perform_by_table(number, a);
        case SYS_pkey_alloc:
        case SYS_rseq:
        case SYS_clone3: return reject(number, ENOSYS);
        default: return perform_by_table(number, a);
    }
}

}  // namespace

uint64_t standard_number(uint64_t number) {
    return process.permutes_calls && number < kPermutedCalls ? process.standard_numbers[number] : number;
}

void perform_call(Registers& registers) {
    ++channel.call_counts().all;
    const uint64_t number = standard_number(registers.call_number());
    unify_random_bytes(number);
    if (number == SYS_rt_sigreturn) {
        signals::return_from_handler();
    } else if (const long result = perform(number, registers.call_arguments()); result == kRestartCall) {
        registers.repeat_call();
    } else {
        registers.set_result(result);
    }
}

void prepare_return() {
    shared_files::release_unused();
    if (checkpoint_is_due() && !signals::are_due()) Call(kCheckpoint).ask();
    if (signals::are_due()) signals::deliver_due();
}

}  // namespace mvee::agent
