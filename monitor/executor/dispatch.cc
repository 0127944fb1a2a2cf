#include "monitor/executor/dispatch.h"

#include <linux/sockios.h>
#include <net/if.h>
#include <sys/prctl.h>

#include "monitor/base/files.h"
#include "monitor/executor/exec.h"
#include "monitor/executor/guards.h"
#include "monitor/executor/listening.h"
#include "monitor/executor/opening.h"
#include "monitor/executor/process.h"
#include "monitor/executor/process_files.h"
#include "monitor/executor/signal_calls.h"
#include "monitor/executor/tasks.h"
#include "monitor/executor/transfers.h"
#include "monitor/executor/waiting_calls.h"
#include "monitor/x86_64/executor/processor_answers.h"

namespace mvee::executor {
namespace {

using namespace syscalls;

// These wait for agreement themselves, when they have found that they need it.
bool decides_on_agreement(uint16_t number) {
    return number == SYS_open || number == SYS_openat || number == SYS_close || number == kMapFile;
}

long read_counter(Call& call) {
    uint32_t core = 0;
    call.put(0, executor::read_counter(core));
    return call.put(1, core);
}

long list_interfaces(const Call& call) {
    ifconf list{call.integer(3), {reinterpret_cast<char*>(call.buffer(2).data())}};
    const long result = raw_syscall(SYS_ioctl, call.integer(0), SIOCGIFCONF, &list);
    return result < 0 ? result : list.ifc_len;
}

long check_address(int fd) {
    Process& self = process();
    return self.variants->show_different_numbers() &&
           self.settings.policy.masks_addresses(self.program.path, name_of_target(fd));
}

long change_credentials(Twin& twin, const Call& call) {
    process().changed_credentials = true;
    return twin.run(call);
}

long perform_by_table(Twin& twin, Call& call) {
    const bool moves_data = call.row.has(kTransfers) && call.row.number != SYS_getrandom;
    if (const int error = moves_data ? process().descriptors.take_late_error(call.integer(0)) : 0) return -error;
    const long result = call.row.has(kTransfers) ? transfer(twin, call) : twin.run(call);
    process().descriptors.note_outcome(call, result);
    return result;
}

long perform_checked(Twin& twin, Call& call) {
    Process& self = process();
    switch (call.row.number) {
        case SYS_open:
        case SYS_openat:
        case SYS_openat2:
        case SYS_creat: return open_file(twin, call);
        case SYS_close: return self.descriptors.close(call.integer(0));
        case SYS_close_range: return self.descriptors.close_range(call.integer(0), call.integer(1), call.integer(2));
        case SYS_readlink:
        case SYS_readlinkat: return read_symbolic_link(twin, call);
        case SYS_getdents64: return list_directory(twin, call);
        case SYS_bind: return bind_socket(twin, call);
        case SYS_listen: return listen_on_socket(twin, call);
        case kAddressCheck: return check_address(call.integer(0));
        case SYS_ioctl: return call.integer(1) == SIOCGIFCONF ? list_interfaces(call) : perform_by_table(twin, call);
        case kDescriptorCeiling: return self.descriptors.ceiling();

        case SYS_poll:
        case SYS_epoll_wait:
        case SYS_epoll_pwait: return poll_descriptors(twin, call);
        case SYS_pselect6: return select_with_mask(twin, call);
        case kFutexWait: return wait_on_futex(twin, call);
        case kFutexWake: return self.baton.wake(self.id, call.arguments[0], call.integer(1), call.integer(2));

        case kMapFile: return self.mapped_files.map(call);
        case SYS_shmat: return self.mapped_files.attach_segment(call);
        case kSharedRead:
        case kSharedWrite:
        case kSharedExchange:
        case kSharedFutex:
        case kSharedAdvise:
        case kSharedResize:
        case kSharedRelease: return self.mapped_files.access(twin, call);

        case SYS_clock_gettime:
        case SYS_gettimeofday:
        case SYS_time: return read_time(twin, call);
        case SYS_getrusage:
        case SYS_times: return self.cpu_time.report_usage(twin, call);
        case SYS_getitimer:
        case SYS_setitimer: return self.cpu_time.interval_timer(twin, call);
        case SYS_timer_create:
        case SYS_timer_delete: return create_or_delete_timer(twin, call);
        case kReadCounter: return read_counter(call);
        case kIdentifyProcessor: return call.put(2, identify_processor(call.integer(0), call.integer(1)));

        case SYS_getrlimit:
        case SYS_setrlimit:
        case SYS_prlimit64: return self.limits.perform(twin, call);
        case SYS_setuid:
        case SYS_setgid:
        case SYS_setreuid:
        case SYS_setregid:
        case SYS_setresuid:
        case SYS_setresgid:
        case SYS_setfsuid:
        case SYS_setfsgid:
        case SYS_capset: return change_credentials(twin, call);
        case SYS_prctl: return call.integer(0) == PR_CAPBSET_DROP ? change_credentials(twin, call) : twin.run(call);

        case SYS_rt_sigaction:
            return dispositions::set(call.integer(0), Disposition(call.integer(1)), call.arguments[2],
                                     call.arguments[3]);
        case SYS_rt_sigprocmask: return change_mask(twin, call);
        case SYS_rt_sigreturn: twin.signals.set_mask(call.arguments[0]); return 0;
        case SYS_kill:
        case SYS_tkill:
        case SYS_rt_sigqueueinfo:
        case SYS_pidfd_send_signal: return send_signal(twin, call, call.integer(1));
        case SYS_tgkill:
        case SYS_rt_tgsigqueueinfo: return send_signal(twin, call, call.integer(2));
        case kFault: return take_fault(twin, call);

        case SYS_clone: return clone_task(twin, call.arguments[0]);
        case SYS_exit: return exit_thread(twin, call.integer(0));
        case SYS_exit_group: exit_process(call.integer(0));
        case SYS_execveat: return execute(call);
        case kStart: return describe_start(call);

        case kRefused: return refuse(call.arguments[0], call.integer(1), call.integer(2));
        case kCheckpoint: return 0;
        default: return perform_by_table(twin, call);
    }
}

}  // namespace

bool may_block(const RequestView& request) {
    const Row& row = *request.row;
    if (row.has(kBlocksOnDescriptor)) return process().descriptors.may_block(request);
    // A process that stops itself must not keep the baton from the others.
    if (row.number == SYS_kill || row.number == SYS_tkill || row.number == SYS_tgkill ||
        row.number == SYS_rt_sigqueueinfo || row.number == SYS_rt_tgsigqueueinfo) {
        const auto target = static_cast<pid_t>(request.header.arguments[0]);
        return process().shares_baton && (target == 0 || target == -getpgrp() || process().has_thread(target));
    }
    return row.has(kBlocks);
}

long perform(Twin& twin, Call& call) {
    if (call.row.type == Class::Effect && !decides_on_agreement(call.row.number)) process().variants->await_agreement();
    if (const long error = keep_from_monitor(call); error != 0) return error;
    return perform_checked(twin, call);
}

void take_note(const RequestView& request) {
    const Arguments& arguments = request.header.arguments;
    if (request.header.number == kClockReading) {
        const auto value = static_cast<int64_t>(arguments[1]);
        Variants& variants = *process().variants;
        if (!process().clock_check.accept(arguments[0], Duration(value))) variants.reject_last_request();
        variants.log({.type = EventType::Clock, .detail = static_cast<uint8_t>(arguments[2]), .value = value});
    }
    if (request.header.number == SYS_mmap && !is_error(arguments[0]) && (arguments[3] & MAP_ANONYMOUS) != 0 &&
        (arguments[3] & MAP_SHARED) != 0) {
        process().maps_shared_memory = true;
    }
}

std::optional<SignalSet> mask_of(const Call& call) {
    if (call.row.number == SYS_rt_sigtimedwait) return std::nullopt;
    for (size_t index = 0; index < kMaxArguments; ++index) {
        if (call.row.arguments[index].shape != Shape::Signals) continue;
        if (const auto* mask = call.object<SignalSet>(index)) return *mask;
    }
    return std::nullopt;
}

}  // namespace mvee::executor
