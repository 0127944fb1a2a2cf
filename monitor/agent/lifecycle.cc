#include "monitor/agent/lifecycle.h"

#include <asm/prctl.h>
#include <sched.h>
#include <sys/prctl.h>

#include <cerrno>

#include "monitor/agent/channel.h"
#include "monitor/agent/futexes.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/signals.h"
#include "monitor/agent/supervisor_link.h"
#include "monitor/agent/threads.h"
#include "monitor/x86_64/agent/traps.h"

namespace mvee::agent {
namespace {

struct CloneArguments {
    uint64_t flags, stack, parent_id_address, child_id_address, tls;

    bool has(uint64_t flag) const { return (flags & flag) != 0; }
};

// A child of vfork runs here as one more thread, and the parent's threads outlive it.
size_t vfork_depth;

void set_up_child(Thread& child, const CloneArguments& clone, int32_t id) {
    if (clone.stack != 0) child.registers.stack_pointer = clone.stack;
    if (clone.has(CLONE_CHILD_SETTID)) store(clone.child_id_address, id);
    child.clear_id_address = clone.has(CLONE_CHILD_CLEARTID) ? clone.child_id_address : 0;
    child.robust_list = 0;
}

Thread& start_thread(const CloneArguments& clone, int32_t id) {
    Thread& child = threads::create(id);
    if (clone.has(CLONE_SETTLS)) child.fs_base = clone.tls;
    set_up_child(child, clone, id);
    return child;
}

void lend_variant(const CloneArguments& clone, int32_t id) {
    const signals::Actions actions = signals::actions;
    const MemoryLimits limits = process.limits;
    Thread& child = start_thread(clone, id);
    child.signal_stack = threads::current->signal_stack;
    ++vfork_depth;
    Call::await_reply();
    --vfork_depth;
    threads::destroy(child);
    signals::actions = actions;
    process.limits = limits;
}

long fork_variant(const CloneArguments& clone, int32_t id) {
    ForkMessage message;
    supervisor::Descriptors descriptors;
    supervisor::receive(&message, sizeof message, descriptors);
    if (must(raw_syscall(SYS_clone, CLONE_PARENT | SIGCHLD)) != 0) {
        for (const int fd : descriptors) raw_syscall(SYS_close, fd);
        return id;
    }
    must(raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL));
    traps::intercept_calls();
    supervisor::replace_socket(descriptors[0]);
    channel.attach(descriptors[1], descriptors[2]);
    threads::forget_others();
    threads::entry_of(threads::current).id = id;
    threads::current->due_count = 0;
    vfork_depth = 0;
    Call::await_reply();
    set_up_child(*threads::current, clone, id);
    if (clone.has(CLONE_SETTLS)) threads::set_segment_base(ARCH_SET_FS, clone.tls);
    return 0;
}

// Appends the strings of an argument or environment array to the scratch buffer. Returns their number, or an error.
long gather_strings(uint64_t array, size_t& size) {
    constexpr size_t kMaxStringSize = 128 * kKiB;
    for (long count = 0;; ++count) {
        const auto string = array == 0 ? 0 : load<uint64_t>(array + count * sizeof(uint64_t));
        if (!string) return -EFAULT;
        if (*string == 0) return count;
        const size_t length = string_size(*string, kMaxStringSize);
        if (length > kMaxBufferSize - size) return -E2BIG;
        copy_from_program(scratch() + size, *string, length);
        size += length;
        if (length == 0 || scratch()[size - 1] != std::byte{0}) return length == kMaxStringSize ? -E2BIG : -EFAULT;
    }
}

}  // namespace

long clone_task(const Arguments& arguments) {
    const CloneArguments clone{static_cast<uint32_t>(arguments[0]), arguments[1], arguments[2], arguments[3],
                               arguments[4]};
    const long id = Call(SYS_clone, clone.flags).ask();
    if (id < 0) return id;
    if (!clone.has(CLONE_VM) && fork_variant(clone, id) == 0) return 0;
    if (clone.has(CLONE_PARENT_SETTID)) store<int32_t>(clone.parent_id_address, id);
    if (clone.has(CLONE_THREAD)) {
        start_thread(clone, id);
    } else if (clone.has(CLONE_VM)) {
        lend_variant(clone, id);
    }
    return id;
}

long execute(const Arguments& arguments) {
    size_t size = 0;
    const long argument_count = gather_strings(arguments[2], size);
    const long outcome = argument_count < 0 ? argument_count : gather_strings(arguments[3], size);
    if (outcome < 0) return reject(SYS_execveat, -outcome);
    return Call(SYS_execveat, arguments[0], arguments[1], scratch(), size, argument_count, arguments[4]).ask();
}

long exit_thread(uint64_t status) {
    if (vfork_depth > 0) return exit_process(status);
    futexes::abandon_locks(threads::entry_of(threads::current));
    futexes::announce_end(*threads::current);
    threads::retire();
    return Call(SYS_exit, status).ask_quietly();
}

long exit_process(uint64_t status) {
    if (vfork_depth == 0) {
        for (const ThreadEntry& entry : threads::all()) futexes::abandon_locks(entry);
    }
    return Call(SYS_exit_group, status).ask();
}

}  // namespace mvee::agent
