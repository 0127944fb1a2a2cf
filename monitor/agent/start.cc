// The agent is the only file that a variant ever executes. It locks itself in before it maps any of the program.
#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "monitor/agent/channel.h"
#include "monitor/agent/loader.h"
#include "monitor/agent/process.h"
#include "monitor/agent/supervisor_link.h"
#include "monitor/agent/threads.h"
#include "monitor/x86_64/agent/traps.h"

extern "C" [[gnu::visibility("hidden")]] const Elf64_Dyn _DYNAMIC[];

namespace mvee::agent {
namespace {

void install_filter() {
    std::array<sock_filter, kMaxFilterLength> instructions;
    supervisor::Descriptors none;
    const size_t size = supervisor::receive(instructions.data(), sizeof instructions, none);
    const sock_fprog filter{static_cast<uint16_t>(size / sizeof(sock_filter)), instructions.data()};
    must(raw_syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1));
    // Speculation stays as the program would have it natively.
    must(raw_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter));
}

void adopt(const StartMessage& start) {
    process.window = start.window;
    process.layout = start.layout;
    process.programs_differ = start.programs_differ;
    process.patches_calls = start.patches_calls;
    process.clock_role = start.clock_role;
    process.permutes_calls = start.program.wants_permuted_calls;
    if (!process.permutes_calls) return;
    process.call_numbers = start.call_numbers;
    for (size_t number = 0; number < kPermutedCalls; ++number) {
        process.standard_numbers[start.call_numbers[number]] = number;
    }
}

}  // namespace

// The kernel loads the agent at a random address, and nobody else fixes its pointers.
extern "C" void relocate_agent() {
    const uint64_t base = to_word(__executable_start);
    const Elf64_Rela* relocations = nullptr;
    size_t count = 0;
    for (const Elf64_Dyn* entry = _DYNAMIC; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_RELA) relocations = reinterpret_cast<const Elf64_Rela*>(base + entry->d_un.d_ptr);
        if (entry->d_tag == DT_RELASZ) count = entry->d_un.d_val / sizeof(Elf64_Rela);
    }
    for (const Elf64_Rela& relocation : std::span(relocations, count)) {
        *reinterpret_cast<uint64_t*>(base + relocation.r_offset) = base + relocation.r_addend;
    }
}

extern "C" [[noreturn]] void start_agent() {
    traps::install_handlers();
    traps::intercept_calls();
    install_filter();

    StartMessage start;
    supervisor::Descriptors descriptors;
    supervisor::receive(&start, sizeof start, descriptors);
    adopt(start);
    channel.attach(descriptors[0], descriptors[1]);
    threads::create_first();
    load_program(start);
    resume_program(&threads::current->registers);
}

}  // namespace mvee::agent
