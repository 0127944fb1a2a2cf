#include "monitor/agent/shared_files.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "monitor/agent/call.h"
#include "monitor/agent/process.h"
#include "monitor/agent/signals.h"
#include "monitor/x86_64/agent/instructions.h"

namespace mvee::agent::shared_files {
namespace {

using namespace syscalls;

constexpr size_t kMaxMirrors = 1 << 16;
// The widest access of one instruction, wherever it begins in a block.
constexpr size_t kAccessSize = 64 + kSharedBlockSize;

uint32_t* mirrors;
size_t mirror_count;
bool may_have_unused;

struct Range {
    uint64_t start, end;
};
std::array<Range, 1024 + kMaxArguments> written;
size_t written_count;
bool is_fetching;

struct Access {
    uint32_t mirror;
    uint64_t address, file_offset, size;
    bool is_writable;
    std::array<std::byte, kAccessSize> before;
};
// An instruction can reach across the border between two regions.
std::array<Access, 2> accesses;
size_t access_count;
Registers before_access;

void protect_pages(uint64_t start, uint64_t end, int protection) {
    start = align_down(start, kPageSize);
    must(raw_syscall(SYS_mprotect, start, align_up(end, kPageSize) - start, protection));
}

template <typename Visitor>
void for_each_mirrored(uint64_t start, uint64_t end, Visitor visit) {
    for (const Region& region : regions::overlapping(start, end)) {
        if (region.backing == Backing::Mirror) visit(region, std::max(start, region.start), std::min(end, region.end));
    }
}

bool commit(Access& access) {
    auto* after = reinterpret_cast<std::byte*>(access.address);
    if (!access.is_writable || std::memcmp(access.before.data(), after, access.size) == 0) return true;
    return Call(kSharedExchange, access.mirror, access.file_offset, access.before.data(), after, access.size)
               .ask_quietly() == 0;
}

void close_accesses(Registers& registers) {
    for (const Access& access : std::span(accesses.data(), access_count)) {
        protect_pages(access.address, access.address + access.size, PROT_NONE);
    }
    access_count = 0;
    registers.set_stepping(false);
}

}  // namespace

void note_mirror(uint32_t mirror) {
    if (mirrors == nullptr) mirrors = reserve<uint32_t>(kMaxMirrors);
    if (mirror_count == kMaxMirrors) give_up();
    mirrors[mirror_count++] = mirror;
    release_is_due();
}

void release_is_due() { may_have_unused = true; }

void release_unused() {
    if (!may_have_unused) return;
    may_have_unused = false;
    for (size_t index = mirror_count; index-- > 0;) {
        const uint32_t mirror = mirrors[index];
        if (std::ranges::any_of(regions::all(), [&](const Region& region) { return region.mirror == mirror; }))
            continue;
        Call(kSharedRelease, mirror).ask_quietly();
        mirrors[index] = mirrors[--mirror_count];
    }
}

uint64_t fetch(const Region& region, uint64_t start, uint64_t end) {
    is_fetching = true;
    while (start < end) {
        const size_t size = std::min(end - start, kPieceSize);
        const long fetched =
            Call(kSharedRead, region.mirror, region.offset_of(start), reinterpret_cast<std::byte*>(start), size)
                .ask_quietly();
        start += std::max(fetched, 0L);
        if (fetched != static_cast<long>(size)) break;
    }
    is_fetching = false;
    return start;
}

Exposure::Exposure(uint64_t address, size_t size) : start_(address), end_(address + size), has_mirror_(false) {
    if (mirror_count == 0 || access_count != 0) return;
    for_each_mirrored(start_, end_, [&](const Region&, uint64_t, uint64_t) { has_mirror_ = true; });
    protect(PROT_READ | PROT_WRITE);
}

Exposure::~Exposure() { protect(PROT_NONE); }

void Exposure::protect(int protection) const {
    if (!has_mirror_) return;
    for_each_mirrored(start_, end_,
                      [&](const Region&, uint64_t start, uint64_t end) { protect_pages(start, end, protection); });
}

void Exposure::note_written() const {
    if (!has_mirror_ || is_fetching) return;
    if (written_count > 0 && written[written_count - 1].end == start_) {
        written[written_count - 1].end = end_;
    } else if (written_count < written.size()) {
        written[written_count++] = {start_, end_};
    } else {
        give_up();
    }
}

void write_back() {
    // The requests below come back here, and must find nothing to do.
    for (const Range& range : std::span(written.data(), std::exchange(written_count, 0))) {
        for_each_mirrored(range.start, range.end, [](const Region& region, uint64_t start, uint64_t end) {
            Call(kSharedWrite, region.mirror, region.offset_of(start), reinterpret_cast<std::byte*>(start), end - start)
                .ask_quietly();
        });
    }
}

Outcome begin_access(Registers& registers, uint64_t address, bool is_write) {
    const Region* found = regions::find(address);
    if (found == nullptr || found->backing != Backing::Mirror || access_count == accesses.size() ||
        (found->protection & (is_write ? PROT_WRITE : PROT_READ | PROT_WRITE)) == 0) {
        return Outcome::NotShared;
    }
    const Region region = *found;
    if (access_count == 0 && emulate_string_instruction(registers)) return Outcome::Handled;

    const uint64_t start = align_down(address, kSharedBlockSize);
    Access access{.mirror = region.mirror,
                  .address = start,
                  .file_offset = region.offset_of(start),
                  .size = std::min(kAccessSize, region.end - start),
                  .is_writable = (region.protection & PROT_WRITE) != 0,
                  .before = {}};
    Call call(kSharedRead, access.mirror, access.file_offset, access.before.data(), access.size);
    // A loop that polls shared memory makes no other call, so this one must let signals and threads in.
    const long size = access_count == 0 ? call.ask() : call.ask_quietly();
    if (size <= 0) return Outcome::BeyondFile;
    found = regions::find(address);
    if (signals::are_due() || found == nullptr || found->mirror != region.mirror) return Outcome::Handled;

    access.size = size;
    protect_pages(start, start + size, PROT_READ | PROT_WRITE);
    std::memcpy(reinterpret_cast<void*>(start), access.before.data(), size);
    if (!access.is_writable) protect_pages(start, start + size, PROT_READ);
    if (access_count == 0) before_access = registers;
    accesses[access_count++] = access;
    registers.set_stepping(true);
    return Outcome::Handled;
}

bool access_is_under_way() { return access_count != 0; }

void finish_access(Registers& registers) {
    // If somebody else has changed the bytes meanwhile, the instruction runs again on the new ones.
    if (!std::ranges::all_of(std::span(accesses.data(), access_count), commit)) registers = before_access;
    close_accesses(registers);
}

void abandon_access(Registers& registers) {
    if (access_is_under_way()) close_accesses(registers);
}

}  // namespace mvee::agent::shared_files
