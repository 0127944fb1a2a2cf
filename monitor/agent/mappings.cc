#include "monitor/agent/mappings.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "monitor/agent/process.h"
#include "monitor/agent/shared_files.h"
#include "monitor/agent/supervisor_link.h"
#include "monitor/x86_64/agent/registers.h"
#include "monitor/x86_64/agent/sites.h"

namespace mvee::agent::mappings {
namespace {

constexpr uint64_t kLowestAddress = 64 * kKiB;
constexpr uint64_t kMaxStackSize = 4 * kGiB;
constexpr uint64_t kMinStackSize = 128 * kKiB;

Loan loan;
int loan_fd = -1;
uint64_t stack_size;

int real_protection(const Region& region) { return region.backing == Backing::Mirror ? PROT_NONE : region.protection; }

long map_zeros(const Region& region, int flags) {
    flags |= MAP_FIXED | MAP_ANONYMOUS | (region.backing == Backing::SharedAnonymous ? MAP_SHARED : MAP_PRIVATE);
    return raw_syscall(SYS_mmap, region.start, region.size(), real_protection(region), flags, -1);
}

void trap_sites(const Region& region) {
    for (const Site& site : std::span(loan.sites.data(), loan.site_count)) {
        const uint64_t offset = site.file_offset - region.file_offset;
        if (offset < region.size()) sites::trap(region.start + offset, site);
    }
}

long map_loan(const Region& region, int flags) {
    const bool has_sites = (region.protection & PROT_EXEC) != 0 && loan.site_count > 0;
    const long result =
        raw_syscall(SYS_mmap, region.start, region.size(), has_sites ? PROT_READ | PROT_WRITE : region.protection,
                    flags | MAP_FIXED | MAP_PRIVATE, loan_fd, region.file_offset);
    if (is_error(result)) return result;
    forget(region.start, region.end);
    if (has_sites) {
        trap_sites(region);
        must(raw_syscall(SYS_mprotect, region.start, region.size(), region.protection));
    }
    return result;
}

bool is_data(const Region& region) {
    return (region.protection & PROT_WRITE) != 0 &&
           (region.backing == Backing::Anonymous || region.backing == Backing::File);
}

}  // namespace

void receive_loan() {
    return_loan();
    supervisor::Descriptors descriptors;
    supervisor::receive(&loan, sizeof loan, descriptors);
    loan_fd = descriptors[0];
}

bool holds_loan() { return loan_fd >= 0; }

void return_loan() {
    if (holds_loan()) raw_syscall(SYS_close, loan_fd);
    loan_fd = -1;
}

long create(Region region, int extra_flags) {
    long result = 0;
    if (region.is_file() && region.backing != Backing::Mirror) {
        region.code_file = loan.code_file;
        result = map_loan(region, extra_flags);
    } else {
        result = map_zeros(region, extra_flags | (region.backing == Backing::Mirror ? MAP_NORESERVE : 0));
        if (!is_error(result)) forget(region.start, region.end);
        if ((region.protection & PROT_EXEC) != 0) sites::trap_counter_everywhere();
    }
    if (!is_error(result)) regions::insert(region);
    return result;
}

long protect(uint64_t start, uint64_t end, int protection) {
    long result = 0;
    uint64_t reached = start;
    for (Region& region : regions::isolate(start, end)) {
        if (region.start != reached) break;
        Region changed = region;
        changed.protection = protection;
        if (region.backing == Backing::SharedFile && (protection & PROT_WRITE) != 0) {
            changed.backing = Backing::Mirror;
            result = region.mirror == 0 ? -EACCES : map_zeros(changed, MAP_NORESERVE);
        } else {
            result = raw_syscall(SYS_mprotect, region.start, region.size(), real_protection(changed));
        }
        if (is_error(result)) break;
        if ((protection & PROT_EXEC) != 0 && region.code_file == 0) sites::trap_counter_everywhere();
        region = changed;
        reached = region.end;
    }
    regions::merge(start, end);
    if (is_error(result)) return result;
    return reached == end ? 0 : -ENOMEM;
}

void forget(uint64_t start, uint64_t end) {
    const std::span<const Region> gone = regions::overlapping(start, end);
    if (std::ranges::any_of(gone, [](const Region& region) { return region.code_file != 0; })) {
        sites::forget(start, end);
    }
    if (std::ranges::any_of(gone, [](const Region& region) { return region.mirror != 0; })) {
        shared_files::release_is_due();
    }
    regions::erase(start, end);
}

void remove(uint64_t start, uint64_t end) {
    // Region by region, so that the agent's own memory survives any range.
    for (const Region& region : regions::overlapping(start, end)) {
        const uint64_t from = std::max(start, region.start);
        must(raw_syscall(SYS_munmap, from, std::min(end, region.end) - from));
        if (region.is_file()) return_loan();
    }
    forget(start, end);
}

bool is_permitted(uint64_t start, uint64_t size) {
    if (size > kWindowZoneStart || start >= kUserSpaceEnd) return false;
    return (start >= kLowestAddress && start + size <= kWindowZoneStart) ||
           (process.window.contains(start) && process.window.contains(start + size - 1));
}

uint64_t choose_place(uint64_t size) {
    const uint64_t base = process.window.base;
    return regions::find_free(size, base + process.layout.heap, base + process.layout.mappings_top);
}

bool exceeds_limits(const Region& added) {
    if (process.limits.address_space == RLIM_INFINITY && process.limits.data == RLIM_INFINITY) return false;
    // Linux counts a stack by its use, which is little.
    uint64_t total = added.size() - stack_size;
    uint64_t data = total;
    for (const Region& region : regions::all()) {
        const uint64_t replaced_end = std::min(region.end, added.end);
        const uint64_t kept =
            region.size() - (replaced_end - std::min(replaced_end, std::max(region.start, added.start)));
        total += kept;
        if (is_data(region)) data += kept;
    }
    return total > process.limits.address_space || (is_data(added) && data > process.limits.data);
}

uint64_t stack_top() { return process.window.base + process.layout.stack_top; }

void grow_stack(int protection) {
    const uint64_t size = align_down(std::clamp(process.limits.stack, kMinStackSize, kMaxStackSize), kPageSize);
    if (size <= stack_size) return;
    const Region added{.start = stack_top() - size, .end = stack_top() - stack_size, .protection = uint8_t(protection)};
    if (is_error(map_zeros(added, MAP_NORESERVE | MAP_STACK))) return;
    regions::insert(added);
    stack_size = size;
}

void overwrite(uint64_t address, const void* bytes, size_t size) {
    const uint64_t start = align_down(address, kPageSize);
    const uint64_t length = align_up(address + size, kPageSize) - start;
    if (raw_syscall(SYS_mprotect, start, length, PROT_READ | PROT_WRITE) != 0) return;
    guarded_copy(reinterpret_cast<void*>(address), bytes, size);
    must(raw_syscall(SYS_mprotect, start, length, regions::find(address)->protection));
}

}  // namespace mvee::agent::mappings
