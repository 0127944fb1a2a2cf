#include "monitor/x86_64/agent/patches.h"

#include <algorithm>
#include <cstring>

#include "monitor/agent/mappings.h"
#include "monitor/agent/process.h"
#include "monitor/agent/supervisor_link.h"
#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent::patches {
namespace {

// A patch costs about as much as this many traps.
constexpr uint32_t kTrapsBeforePatch = 16;
constexpr uint64_t kAreaSize = 256 * kKiB;
constexpr uint64_t kReach = 2 * kGiB - 16 * kMiB;
constexpr uint8_t kJump = 0xe9;
constexpr size_t kJumpLength = 5;

struct Tally {
    uint64_t instruction;
    uint32_t traps;
};
std::array<Tally, 251> tallies;

// Trampolines lie where no mapping of the program goes: above its libraries, and below its image.
struct Area {
    uint64_t start;
    uint64_t used;
};
std::array<Area, 2> areas;

Area* area_near(uint64_t instruction) {
    const std::array starts{process.window.base + process.layout.mappings_top, process.image_start - 2 * kAreaSize};
    for (size_t index = 0; index < areas.size(); ++index) {
        Area& area = areas[index];
        const uint64_t start = starts[index];
        if (instruction - start + kReach > 2 * kReach || area.used + sizeof(Patch) > kAreaSize) continue;
        constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        if (area.start == 0 && is_error(raw_syscall(SYS_mmap, start, kAreaSize, PROT_NONE, kFlags, -1))) continue;
        area.start = start;
        return &area;
    }
    return nullptr;
}

void put_displacement(uint8_t* field, uint64_t from, uint64_t to) {
    const auto displacement = static_cast<int32_t>(to - from);
    std::memcpy(field, &displacement, sizeof displacement);
}

uint64_t write_trampoline(Area& area, Patch& patch, uint64_t instruction) {
    const uint64_t trampoline = area.start + area.used;
    for (const Patch::Displacement& field : std::span(patch.displacements.data(), patch.displacement_count)) {
        put_displacement(&patch.code[field.position], trampoline + field.instruction_end, instruction + field.target);
    }
    const uint64_t entry = to_word(call_entry);
    must(raw_syscall(SYS_mprotect, area.start, kAreaSize, PROT_READ | PROT_WRITE));
    std::memcpy(reinterpret_cast<void*>(trampoline), patch.code.data(), patch.code_size);
    std::memcpy(reinterpret_cast<void*>(trampoline + patch.code_size), &entry, sizeof entry);
    must(raw_syscall(SYS_mprotect, area.start, kAreaSize, PROT_READ | PROT_EXEC));
    area.used += align_up(patch.code_size + sizeof entry, 16);
    return trampoline;
}

void patch_call(uint64_t instruction) {
    const Region* region = regions::find(instruction);
    if (region == nullptr || region->code_file == 0 || region->protection != (PROT_READ | PROT_EXEC)) return;
    Area* area = area_near(instruction);
    if (area == nullptr) return;

    const PatchRequest request{region->code_file, region->offset_of(instruction)};
    supervisor::send(&request, sizeof request);
    Patch patch;
    supervisor::Descriptors none;
    supervisor::receive(&patch, sizeof patch, none);
    const uint64_t replaced = instruction - patch.distance;
    if (patch.distance == 0 || replaced < region->start ||
        std::memcmp(reinterpret_cast<const void*>(replaced), patch.original.data(), patch.distance) != 0) {
        return;
    }
    std::array<uint8_t, kJumpLength> jump{kJump};
    put_displacement(&jump[1], replaced + kJumpLength, write_trampoline(*area, patch, instruction));
    mappings::overwrite(replaced, jump.data(), jump.size());
}

}  // namespace

void note_trapped_call(uint64_t instruction) {
    Tally& tally = tallies[instruction % tallies.size()];
    // Two busy sites may share a tally: whichever fills it is patched, and leaves it to the other.
    if (tally.instruction != instruction && tally.traps >= kTrapsBeforePatch) tally.traps = 0;
    tally.instruction = instruction;
    if (tally.traps < kTrapsBeforePatch && ++tally.traps == kTrapsBeforePatch && process.patches_calls) {
        patch_call(instruction);
    }
}

bool is_trampoline(uint64_t address) {
    return std::ranges::any_of(areas, [&](const Area& area) { return address - area.start < area.used; });
}

}  // namespace mvee::agent::patches
