#include "monitor/x86_64/agent/sites.h"

#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "monitor/agent/call.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/threads.h"
#include "monitor/agent/transfers.h"

namespace mvee::agent::sites {
namespace {

using namespace syscalls;

constexpr uint8_t kBreakpoint = 0xcc;
constexpr size_t kMaxTraps = 1 << 16;

struct Trap {
    uint64_t address;
    Site site;
};
Trap* traps;
size_t trap_count;

// Loaders ask the same questions again and again.
struct Identity {
    uint32_t leaf, subleaf;
    std::array<uint32_t, 4> answer;
};
std::array<Identity, 64> identities;
size_t identity_count;

void identify_processor(Registers& registers) {
    Identity identity{static_cast<uint32_t>(registers.rax), static_cast<uint32_t>(registers.rcx), {}};
    if (!leaf_has_subleaves(identity.leaf)) identity.subleaf = 0;
    const std::span known(identities.data(), identity_count);
    const auto found = std::ranges::find_if(
        known, [&](const Identity& other) { return other.leaf == identity.leaf && other.subleaf == identity.subleaf; });
    if (found != known.end()) {
        identity = *found;
    } else {
        Call(kIdentifyProcessor, identity.leaf, identity.subleaf, identity.answer.data()).ask_quietly();
        if (identity_count < identities.size()) identities[identity_count++] = identity;
    }
    registers.rax = identity.answer[0];
    registers.rbx = identity.answer[1];
    registers.rcx = identity.answer[2];
    registers.rdx = identity.answer[3];
}

void read_counter(Registers& registers, const Site& site) {
    uint64_t counter = 0;
    uint32_t core = 0;
    Call(kReadCounter, &counter, &core).ask();
    if (site.kind == SiteKind::ReadCore) {
        registers.numbered(site.target_register) = core;
        return;
    }
    registers.rax = static_cast<uint32_t>(counter);
    registers.rdx = counter >> 32;
    if (site.kind == SiteKind::ReadCounterAndCore) registers.rcx = core;
}

void load_random(Registers& registers, const Site& site) {
    uint64_t& target = registers.numbered(site.target_register);
    if (site.target_size != 2) target = 0;
    Call(SYS_getrandom, 0, &target, site.target_size).ask();
    if (site.kind == SiteKind::Random) {
        registers.flags = (registers.flags & ~Registers::kArithmeticFlags) | Registers::kCarryFlag;
    }
}

void replace_random_function(Registers& registers, uint64_t buffer, int64_t size) {
    registers.rax = size >= 0 && get_random(buffer, size, 0) == size ? 1 : 0;
    registers.instruction_pointer = load<uint64_t>(registers.stack_pointer).value_or(0);
    registers.stack_pointer += sizeof(uint64_t);
}

void neutralise_hashed_address(Registers& registers) {
    // Another thread may run before the function has read it.
    uint64_t& neutral = threads::current->hashed_address;
    const auto word = registers.rsi == sizeof neutral ? load<uint64_t>(registers.rdi) : std::nullopt;
    if (!word || !process.window.contains(*word)) return;
    neutral = process.window.to_neutral(*word);
    registers.rdi = to_word(&neutral);
}

void emulate(Registers& registers, uint64_t address, Site site) {
    registers.instruction_pointer = address + site.length;
    switch (site.kind) {
        case SiteKind::ReadCounter:
        case SiteKind::ReadCounterAndCore:
        case SiteKind::ReadCore: read_counter(registers, site); break;
        case SiteKind::Identify: identify_processor(registers); break;
        case SiteKind::Random:
        case SiteKind::AddressSeed: load_random(registers, site); break;
        case SiteKind::UpperHalf: {
            uint64_t& address = registers.numbered(site.target_register);
            address = process.window.to_neutral(address) >> 32;
            break;
        }
        case SiteKind::HashFunction: neutralise_hashed_address(registers); break;
        case SiteKind::Multiplier: break;
        case SiteKind::RandomFunction:
            replace_random_function(registers, registers.rdi, static_cast<int>(registers.rsi));
            break;
        case SiteKind::RandomFunctionWithContext:
            replace_random_function(registers, registers.rsi, registers.rdx);
            break;
    }
}

}  // namespace

void trap(uint64_t address, const Site& site) {
    if (site.kind == SiteKind::Multiplier) {
        constexpr uint64_t kZero = 0;
        guarded_copy(reinterpret_cast<void*>(address), &kZero, sizeof kZero);
        return;
    }
    if (traps == nullptr) traps = reserve<Trap>(kMaxTraps);
    if (trap_count == kMaxTraps) give_up();
    guarded_copy(reinterpret_cast<void*>(address), &kBreakpoint, 1);
    traps[trap_count++] = {address, site};
}

void forget(uint64_t start, uint64_t end) {
    const auto is_gone = [&](const Trap& trap) { return trap.address >= start && trap.address < end; };
    trap_count = std::remove_if(traps, traps + trap_count, is_gone) - traps;
}

void trap_counter_everywhere() {
    static bool is_trapped;
    if (!std::exchange(is_trapped, true)) raw_syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
}

bool emulate_breakpoint(Registers& registers) {
    const uint64_t address = registers.instruction_pointer - sizeof kBreakpoint;
    const Trap* found = std::ranges::find(traps, traps + trap_count, address, &Trap::address);
    if (found == traps + trap_count) return false;
    emulate(registers, address, found->site);
    return true;
}

bool emulate_counter(Registers& registers) {
    const uint64_t address = registers.instruction_pointer;
    std::array<uint8_t, 3> code{};
    guarded_copy(code.data(), reinterpret_cast<const void*>(address), code.size());
    if (code[0] == 0x0f && code[1] == 0x31) {
        emulate(registers, address, {0, SiteKind::ReadCounter, 2, 0, 0});
    } else if (code == std::array<uint8_t, 3>{0x0f, 0x01, 0xf9}) {
        emulate(registers, address, {0, SiteKind::ReadCounterAndCore, 3, 0, 0});
    } else {
        return false;
    }
    return true;
}

}  // namespace mvee::agent::sites
