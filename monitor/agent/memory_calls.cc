#include "monitor/agent/memory_calls.h"

#include <sys/resource.h>
#include <sys/shm.h>

#include <algorithm>
#include <cerrno>

#include "monitor/agent/mappings.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/shared_files.h"
#include "monitor/agent/threads.h"

namespace mvee::agent {
namespace {

using namespace syscalls;

constexpr int kAllProtections = PROT_READ | PROT_WRITE | PROT_EXEC;
constexpr int kAdviceCollapse = 25;

uint64_t program_break;

bool is_aligned(uint64_t address) { return address % kPageSize == 0; }
uint64_t whole_pages(uint64_t length) { return align_up(std::min(length, 2 * kUserSpaceEnd), kPageSize); }
bool is_in_user_space(uint64_t address, uint64_t length) {
    return length <= kUserSpaceEnd && address <= kUserSpaceEnd - length;
}

// Tells the executor of a call on a range, and passes its result on.
long told(uint64_t number, long result, uint64_t address, uint64_t length, uint64_t third = 0, uint64_t fourth = 0) {
    if (process.is_in_own_image(address)) address = length = 0;
    Call(number, is_error(result) ? result : process.window.to_neutral(address), length, third, fourth, 0).tell();
    return result;
}

long place_mapping(uint64_t hint, uint64_t size, int flags) {
    if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0) {
        if (!is_aligned(hint)) return -EINVAL;
        if (!mappings::is_permitted(hint, size)) return hint < 64 * kKiB ? -EPERM : -ENOMEM;
        return (flags & MAP_FIXED_NOREPLACE) != 0 && !regions::is_free(hint, hint + size) ? -EEXIST : hint;
    }
    hint = align_down(hint, kPageSize);
    if (mappings::is_permitted(hint, size) && regions::is_free(hint, hint + size)) return hint;
    const uint64_t place =
        (flags & MAP_32BIT) != 0 ? regions::find_free(size, kGiB, 2 * kGiB) : mappings::choose_place(size);
    return place == 0 ? -ENOMEM : place;
}

// Asks the executor for the file, and fills in where the region's pages come from.
long obtain_file(Region& region, const Arguments& arguments, bool is_shared) {
    MapAnswer answer{};
    const long result = Call(kMapFile, arguments).with(0, mappings::holds_loan()).with(6, &answer).ask_quietly();
    if (result < 0 || answer.source == MapSource::Zeros) return result;
    if (answer.source == MapSource::NewLoan) mappings::receive_loan();
    region.file_offset = arguments[5];
    region.mirror = answer.mirror;
    region.backing = is_shared ? Backing::SharedFile : Backing::File;
    if (answer.source == MapSource::Mirror) region.backing = Backing::Mirror;
    if (answer.mirror != 0) shared_files::note_mirror(answer.mirror);
    return 0;
}

long create_mapping(const Arguments& arguments) {
    const int flags = static_cast<int>(arguments[3]);
    const int type = flags & MAP_TYPE;
    const bool is_anonymous = (flags & MAP_ANONYMOUS) != 0;
    const bool is_shared = type == MAP_SHARED || (type == MAP_SHARED_VALIDATE && !is_anonymous);
    if (arguments[1] == 0 || !is_aligned(arguments[5]) || (type != MAP_PRIVATE && !is_shared)) return -EINVAL;
    // A host's few huge pages could run out between one variant and the next.
    if (is_anonymous && (flags & MAP_HUGETLB) != 0) return -ENOMEM;

    const uint64_t size = whole_pages(arguments[1]);
    const long start = place_mapping(arguments[0], size, flags);
    if (start < 0) return start;
    Region region{.start = uint64_t(start),
                  .end = start + size,
                  .protection = uint8_t(arguments[2] & kAllProtections),
                  .backing = is_shared ? Backing::SharedAnonymous : Backing::Anonymous};
    if (mappings::exceeds_limits(region)) return -ENOMEM;
    if (!is_anonymous) {
        if (const long result = obtain_file(region, arguments, is_shared); result < 0) return result;
    }
    return mappings::create(region, flags & (MAP_NORESERVE | MAP_POPULATE | MAP_STACK));
}

long place_remapping(const Arguments& arguments, uint64_t old_size, uint64_t new_size) {
    const uint64_t old = arguments[0];
    const int flags = static_cast<int>(arguments[3]);
    if ((flags & MREMAP_FIXED) != 0) {
        return is_aligned(arguments[4]) && mappings::is_permitted(arguments[4], new_size) ? arguments[4] : -EINVAL;
    }
    const bool can_stay = (flags & MREMAP_DONTUNMAP) == 0 && old_size != 0 && mappings::is_permitted(old, new_size) &&
                          regions::is_free(old + old_size, old + new_size);
    if (can_stay) return old;
    return (flags & MREMAP_MAYMOVE) != 0 ? place_mapping(0, new_size, 0) : -ENOMEM;
}

long change_mapping(const Arguments& arguments) {
    const uint64_t old = arguments[0];
    const uint64_t old_size = whole_pages(arguments[1]);
    const uint64_t new_size = whole_pages(arguments[2]);
    const int flags = static_cast<int>(arguments[3]);
    const bool must_move = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0;
    if (!is_aligned(old) || new_size == 0 || new_size > kUserSpaceEnd ||
        (flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ||
        (must_move && (flags & MREMAP_MAYMOVE) == 0)) {
        return -EINVAL;
    }
    const Region* found = regions::find(old);
    if (found == nullptr) return -EFAULT;
    if (new_size <= old_size && !must_move) {
        mappings::remove(old + new_size, old + old_size);
        return old;
    }
    if (old + std::min(old_size, new_size) > found->end) return -EFAULT;

    const long place = place_remapping(arguments, old_size, new_size);
    if (place < 0) return place;
    Region moved = *found;
    moved.file_offset = found->offset_of(old);
    moved.start = place;
    moved.end = place + new_size;
    if (new_size > old_size) {
        Region growth = moved;
        growth.start += old_size;
        if (mappings::exceeds_limits(growth)) return -ENOMEM;
        if (moved.mirror != 0 && Call(kSharedResize, moved.mirror, moved.offset_of(moved.end)).ask_quietly() < 0) {
            return -ENOMEM;
        }
    }
    const int real_flags = moved.start == old ? flags & ~MREMAP_MAYMOVE : flags | MREMAP_FIXED;
    const long result = raw_syscall(SYS_mremap, old, old_size, new_size, real_flags, place);
    if (is_error(result)) return result;
    if ((flags & MREMAP_DONTUNMAP) == 0) mappings::forget(old, old + old_size);
    mappings::forget(moved.start, moved.end);
    regions::insert(moved);
    return result;
}

long advise_region(const Region& region, uint64_t start, uint64_t size, int advice) {
    switch (advice) {
        case MADV_FREE:
            // When the kernel takes such pages would differ between variants.
            if (region.backing != Backing::Anonymous) return -EINVAL;
            return raw_syscall(SYS_madvise, start, size, MADV_DONTNEED);
        case MADV_REMOVE:
            if (region.mirror != 0) {
                return Call(kSharedAdvise, region.mirror, region.offset_of(start), size, SYS_madvise, advice)
                    .ask_quietly();
            }
            [[fallthrough]];
        case MADV_DONTNEED:
        case MADV_DONTNEED_LOCKED:
            // Code would lose its traps and patches.
            if (region.code_file != 0 && region.protection == (PROT_READ | PROT_EXEC)) return 0;
            return raw_syscall(SYS_madvise, start, size, advice == MADV_REMOVE ? advice : MADV_DONTNEED);
        case MADV_WIPEONFORK:
        case MADV_KEEPONFORK:
        case MADV_DONTFORK:
        case MADV_DOFORK:
        case MADV_HUGEPAGE:
        case MADV_NOHUGEPAGE: return raw_syscall(SYS_madvise, start, size, advice);
        default: return 0;
    }
}

bool is_known_advice(uint64_t number, int advice) {
    if (number == SYS_msync) {
        return (advice & ~(MS_ASYNC | MS_SYNC | MS_INVALIDATE)) == 0 && (~advice & (MS_ASYNC | MS_SYNC)) != 0;
    }
    return (advice >= MADV_NORMAL && advice <= MADV_DONTNEED) || (advice >= MADV_FREE && advice <= kAdviceCollapse);
}

long apply_advice(uint64_t number, uint64_t start, uint64_t size, int advice) {
    if (!is_aligned(start) || !is_known_advice(number, advice) || start + size < start) return -EINVAL;
    if (size == 0) return 0;
    for (const Region& region : regions::overlapping(start, start + size)) {
        const uint64_t from = std::max(start, region.start);
        const uint64_t length = std::min(start + size, region.end) - from;
        long result = 0;
        if (number == SYS_madvise) {
            result = advise_region(region, from, length, advice);
        } else if (region.mirror != 0) {
            result = Call(kSharedAdvise, region.mirror, region.offset_of(from), length, number, advice).ask_quietly();
        }
        if (result < 0) return result;
    }
    return regions::is_covered(start, start + size) ? 0 : -ENOMEM;
}

// What is really in memory differs between variants, so every page counts as resident.
long fill_residence(uint64_t start, uint64_t size, uint64_t vector) {
    if (!is_aligned(start)) return -EINVAL;
    if (!is_in_user_space(start, size) || !regions::is_covered(start, start + size)) return -ENOMEM;
    std::array<uint8_t, 256> resident;
    resident.fill(1);
    for (uint64_t page = 0; page < size / kPageSize; page += resident.size()) {
        if (!store_bytes(vector + page, resident.data(), std::min(resident.size(), size / kPageSize - page))) {
            return -EFAULT;
        }
    }
    return 0;
}

}  // namespace

long map_memory(const Arguments& arguments) {
    const long result = create_mapping(arguments);
    // The executor must learn of memory that children will share, whatever call made it.
    const bool is_shared = !is_error(result) && regions::find(result)->backing == Backing::SharedAnonymous;
    return told(SYS_mmap, result, result, arguments[1], arguments[2], arguments[3] | (is_shared ? MAP_ANONYMOUS : 0));
}

long unmap_memory(uint64_t address, uint64_t length) {
    const bool is_valid = is_aligned(address) && length != 0 && is_in_user_space(address, length);
    if (is_valid) mappings::remove(address, address + whole_pages(length));
    return told(SYS_munmap, is_valid ? 0 : -EINVAL, address, length);
}

long protect_memory(uint64_t address, uint64_t length, int protection) {
    constexpr int kSemaphore = 8;
    const Region* first = regions::find(address);
    const uint64_t start = (protection & PROT_GROWSDOWN) != 0 && first != nullptr ? first->start : address;
    long result = 0;
    if (!is_aligned(address) || (protection & ~(kAllProtections | kSemaphore | PROT_GROWSDOWN)) != 0) {
        result = -EINVAL;
    } else if (!is_in_user_space(address, length)) {
        result = -ENOMEM;
    } else if (length != 0) {
        result = mappings::protect(start, address + whole_pages(length), protection & kAllProtections);
    }
    return told(SYS_mprotect, result, address, length, protection);
}

long remap_memory(const Arguments& arguments) {
    const long result = change_mapping(arguments);
    return told(SYS_mremap, result, result, arguments[1], arguments[2], arguments[3]);
}

long move_break(uint64_t address) {
    const uint64_t start = process.window.base + process.layout.heap;
    if (program_break == 0) program_break = start;
    if (address >= start && process.window.contains(address)) {
        const uint64_t old_end = align_up(program_break, kPageSize);
        const Region added{.start = old_end, .end = align_up(address, kPageSize), .protection = PROT_READ | PROT_WRITE};
        if (added.end <= old_end) {
            mappings::remove(added.end, old_end);
            program_break = address;
        } else if (regions::is_free(added.start, added.end) && !mappings::exceeds_limits(added) &&
                   !is_error(mappings::create(added))) {
            program_break = address;
        }
    }
    return told(SYS_brk, program_break, program_break, 0);
}

long advise_memory(uint64_t number, uint64_t address, uint64_t length, int advice) {
    return told(number, apply_advice(number, address, whole_pages(length), advice), address, length, advice);
}

long report_residence(uint64_t address, uint64_t length, uint64_t vector) {
    return told(SYS_mincore, fill_residence(address, whole_pages(length), vector), address, length);
}

long lock_memory(uint64_t number, const Arguments& arguments) {
    if (number == SYS_mlockall || number == SYS_munlockall) {
        const long result = raw_syscall(number, number == SYS_mlockall ? arguments[0] | MCL_ONFAULT : 0);
        return told(number, result, 0, number == SYS_mlockall ? arguments[0] : 0);
    }
    const uint64_t start = align_down(arguments[0], kPageSize);
    long result = -ENOMEM;
    if (is_in_user_space(arguments[0], arguments[1]) && regions::is_covered(start, arguments[0] + arguments[1])) {
        // Locking on first use also works for the pages of a shared file, which are out of reach.
        const uint64_t flags = (number == SYS_mlock2 ? arguments[2] : 0) | MLOCK_ONFAULT;
        result = raw_syscall(number == SYS_munlock ? SYS_munlock : SYS_mlock2, arguments[0], arguments[1], flags);
    }
    return told(number, result, process.comparable_pointer(arguments[0]), arguments[1]);
}

long attach_segment(uint64_t id, uint64_t address, int flags) {
    if ((flags & SHM_RND) != 0) address = align_down(address, kPageSize);
    if (!is_aligned(address) || (address == 0 && (flags & SHM_REMAP) != 0)) return reject(SYS_shmat, EINVAL);
    MapAnswer answer{};
    const long size = Call(SYS_shmat, id, flags, &answer).ask_quietly();
    if (size < 0) return size;
    shared_files::note_mirror(answer.mirror);

    const int placement = (flags & SHM_REMAP) != 0 ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    const long start = place_mapping(address, size, address == 0 ? 0 : placement);
    if (start < 0) return address == 0 ? start : -EINVAL;
    const uint8_t protection = (flags & SHM_RDONLY) != 0 ? PROT_READ : PROT_READ | PROT_WRITE;
    return mappings::create({.start = uint64_t(start),
                             .end = uint64_t(start + size),
                             .mirror = answer.mirror,
                             .protection = protection,
                             .backing = Backing::Mirror});
}

long detach_segment(uint64_t address) {
    const Region* region = regions::find(address);
    if (region == nullptr || region->mirror == 0 || region->offset_of(address) != 0) return reject(SYS_shmdt, EINVAL);
    const uint32_t mirror = region->mirror;
    uint64_t end = address;
    while ((region = regions::find(end)) != nullptr && region->mirror == mirror) end = region->end;
    return unmap_memory(address, end - address);
}

long set_limit(uint64_t number, const Arguments& arguments) {
    const size_t first = number == SYS_prlimit64 ? 1 : 0;
    const auto limit = arguments[first + 1] == 0 ? std::nullopt : load<rlimit>(arguments[first + 1]);
    const long result = Call(number, arguments).ask();
    const int target = first == 0 ? 0 : static_cast<int>(arguments[0]);
    if (result != 0 || !limit || (target != 0 && !threads::exists(target))) return result;
    switch (static_cast<int>(arguments[first])) {
        case RLIMIT_AS: process.limits.address_space = limit->rlim_cur; break;
        case RLIMIT_DATA: process.limits.data = limit->rlim_cur; break;
        case RLIMIT_STACK:
            process.limits.stack = limit->rlim_cur;
            mappings::grow_stack(PROT_READ | PROT_WRITE);
            break;
        default: break;
    }
    return 0;
}

}  // namespace mvee::agent
