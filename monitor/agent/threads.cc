#include "monitor/agent/threads.h"

#include <asm/prctl.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "monitor/agent/call.h"
#include "monitor/agent/channel.h"
#include "monitor/agent/dispatch.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"

namespace mvee::agent::threads {
namespace {

constexpr size_t kMaxThreads = 1 << 16;
constexpr size_t kStackSize = 96 * kKiB;
constexpr size_t kBlockSize = kStackSize + align_up(sizeof(Thread), kPageSize);

ThreadEntry* entries;
size_t count;
Thread* retired;

Thread& allocate(int64_t id) {
    if (count == kMaxThreads) give_up();
    auto* thread = reinterpret_cast<Thread*>(reserve<std::byte>(kBlockSize) + kStackSize);
    thread->signal_stack.ss_flags = SS_DISABLE;
    entries[count++] = {thread, id, 0, 0};
    return *thread;
}

void make_current(Thread& thread) {
    current = &thread;
    registers_end = &thread.registers + 1;
    channel.announce_registers(&thread.registers);
}

void free_retired() {
    if (retired != nullptr) destroy(*std::exchange(retired, nullptr));
}

[[noreturn]] void begin_thread() {
    free_retired();
    Call::await_reply();
    current->registers.set_result(0);
    prepare_return();
    resume_program(&current->registers);
}

}  // namespace

std::span<ThreadEntry> all() { return {entries, count}; }

ThreadEntry& entry_of(const Thread* thread) { return *std::ranges::find(all(), thread, &ThreadEntry::thread); }

bool exists(int64_t id) { return std::ranges::find(all(), id, &ThreadEntry::id) != all().end(); }

void create_first() {
    entries = reserve<ThreadEntry>(kMaxThreads);
    make_current(allocate(0));
}

Thread& create(int64_t id) {
    Thread& thread = allocate(id);
    thread.registers = current->registers;
    thread.fs_base = current->fs_base;
    thread.gs_base = current->gs_base;
    thread.vectors.save();
    thread.saved_stack = prepare_stack(&thread, begin_thread);
    return thread;
}

void destroy(Thread& thread) {
    ThreadEntry& entry = entry_of(&thread);
    std::copy(&entry + 1, entries + count--, &entry);
    raw_syscall(SYS_munmap, to_word(&thread) - kStackSize, kBlockSize);
}

void retire() {
    retired = current;
    entry_of(current).id = 0;
}

void forget_others() {
    for (size_t index = count; index-- > 0;) {
        if (entries[index].thread != current) destroy(*entries[index].thread);
    }
    make_current(*current);
}

void switch_to(int64_t id) {
    const auto entry = std::ranges::find(all(), id, &ThreadEntry::id);
    if (entry == all().end()) give_up();
    Thread& from = *current;
    Thread& to = *entry->thread;
    if (&to == &from) return;

    from.vectors.save();
    to.vectors.restore();
    if (to.fs_base != from.fs_base) raw_syscall(SYS_arch_prctl, ARCH_SET_FS, to.fs_base);
    if (to.gs_base != from.gs_base) raw_syscall(SYS_arch_prctl, ARCH_SET_GS, to.gs_base);
    make_current(to);
    switch_stacks(&from.saved_stack, to.saved_stack);
    free_retired();
}

long set_segment_base(uint64_t operation, uint64_t address) {
    Call(SYS_arch_prctl, operation).tell();
    uint64_t& base = operation == ARCH_SET_FS || operation == ARCH_GET_FS ? current->fs_base : current->gs_base;
    if (operation == ARCH_GET_FS || operation == ARCH_GET_GS) return store(address, base) ? 0 : -EFAULT;
    if (operation != ARCH_SET_FS && operation != ARCH_SET_GS) return -EINVAL;
    const long result = raw_syscall(SYS_arch_prctl, operation, address);
    if (result == 0) base = address;
    return result;
}

}  // namespace mvee::agent::threads
