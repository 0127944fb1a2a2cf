#include "monitor/x86_64/executor/processor_answers.h"

#include <cpuid.h>
#include <x86intrin.h>

#include <map>

#include "monitor/x86_64/processor.h"

namespace mvee::executor {
namespace {

constexpr uint32_t kCoreIdentity = 0xff00'0000;
constexpr uint32_t kProtectionKeys = bit_PKU | bit_OSPKE;
constexpr uint32_t kTiles = 1 << 22 | 1 << 24 | 1 << 25;
constexpr uint32_t kShadowStack = 1 << 7;
constexpr size_t kMaxRemembered = 1024;

std::array<uint32_t, 4> ask_processor(uint32_t leaf, uint32_t subleaf) {
    uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    if (leaf == 1) {
        ebx &= ~kCoreIdentity;
        ecx &= ~bit_RDRND;
    } else if (leaf == 7 && subleaf == 0) {
        // A transaction aborts at random, and the agent keeps neither tiles nor segment bases for each thread.
        ebx &= ~(bit_RDSEED | bit_RTM | bit_HLE | bit_FSGSBASE);
        ecx &= ~(bit_RDPID | bit_WAITPKG | kProtectionKeys | kShadowStack);
        edx &= ~kTiles;
    }
    return {eax, ebx, ecx, edx};
}

}  // namespace

// In a virtual machine the instruction is dearer than a system call.
std::array<uint32_t, 4> identify_processor(uint32_t leaf, uint32_t subleaf) {
    static std::map<std::pair<uint32_t, uint32_t>, std::array<uint32_t, 4>> answers;
    if (answers.size() > kMaxRemembered) answers.clear();
    const auto [entry, is_new] = answers.try_emplace({leaf, subleaf});
    if (is_new) entry->second = ask_processor(leaf, subleaf);
    return entry->second;
}

uint64_t read_counter(uint32_t& core) {
    core = current_core();
    return __rdtsc();
}

}  // namespace mvee::executor
