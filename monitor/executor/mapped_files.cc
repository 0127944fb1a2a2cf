#include "monitor/executor/mapped_files.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "monitor/executor/guards.h"
#include "monitor/executor/process.h"

namespace mvee::executor {
namespace {

using namespace syscalls;
using Block = unsigned __int128;
static_assert(sizeof(Block) == kSharedBlockSize);

Block block_at(Bytes bytes, size_t offset) {
    Block block = 0;
    std::memcpy(&block, bytes.data() + offset, sizeof block);
    return block;
}

Block bytes_that_differ(Block first, Block second) {
    Block mask = 0;
    for (Block byte = 0xff; byte != 0; byte <<= 8) {
        if (((first ^ second) & byte) != 0) mask |= byte;
    }
    return mask;
}

// Fails only while nothing has been stored yet, so that the instruction can run again.
long exchange(std::span<std::byte> target, Bytes before, Bytes after) {
    if (before.size() != target.size() || after.size() != target.size() || target.size() % sizeof(Block) != 0 ||
        to_word(target.data()) % sizeof(Block) != 0) {
        return -EFAULT;
    }
    bool has_stored = false;
    for (size_t offset = 0; offset < target.size(); offset += sizeof(Block)) {
        auto* block = reinterpret_cast<Block*>(&target[offset]);
        const Block wanted = block_at(after, offset);
        const Block changed = bytes_that_differ(block_at(before, offset), wanted);
        for (Block expected = block_at(before, offset); changed != 0;) {
            const Block seen = __sync_val_compare_and_swap(block, expected, (expected & ~changed) | (wanted & changed));
            if (seen == expected) break;
            if (!has_stored) return -EAGAIN;
            expected = seen;
        }
        has_stored = has_stored || changed != 0;
    }
    return 0;
}

long use_futex(Twin& twin, Call& call, std::span<std::byte> word) {
    const int command = call.integer(2) & ~FUTEX_CLOCK_REALTIME;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && command != FUTEX_WAKE_BITSET) return -ENOSYS;
    if (word.size() != sizeof(uint32_t)) return -EFAULT;
    if (command != FUTEX_WAKE_BITSET && !call.may_block) return 0;
    const Arguments& given = call.arguments;
    return twin.run(call, SYS_futex, {to_word(word.data()), given[2], given[3], given[4], 0, given[5]});
}

}  // namespace

std::span<std::byte> MappedFiles::Mirror::present(uint64_t offset, size_t size, int advice) const {
    offset -= file_offset;
    if (offset >= memory.size()) return {};
    const uint64_t wanted_end = offset + std::min(size, memory.size() - offset);
    const uint64_t first_page = align_down(offset, kPageSize);
    const auto is_there = [&](uint64_t from, uint64_t to) {
        return madvise(memory.data() + from, to - from, advice) == 0;
    };
    uint64_t end = wanted_end;
    if (!is_there(first_page, wanted_end)) {
        for (end = first_page; end < wanted_end && is_there(end, end + kPageSize);) end += kPageSize;
    }
    return {memory.data() + offset, std::clamp(end, offset, wanted_end) - offset};
}

uint32_t MappedFiles::add_mirror(Mapping memory, uint64_t file_offset) {
    mirrors_.emplace(++last_mirror_, Mirror{std::move(memory), file_offset});
    return last_mirror_;
}

long MappedFiles::map(Call& call) {
    const int protection = call.integer(2), flags = call.integer(3), fd = call.integer(4);
    const uint64_t offset = call.arguments[5];
    const bool is_shared = (flags & MAP_TYPE) != MAP_PRIVATE;
    struct stat status{};
    if (fstat(fd, &status) != 0) return -errno;
    if (S_ISCHR(status.st_mode) && status.st_rdev == makedev(MEM_MAJOR, 5))
        return call.put(6, MapAnswer{MapSource::Zeros, 0});
    if (!S_ISREG(status.st_mode)) {
        return S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) ? refuse(SYS_mmap, 0, ENODEV, "a device") : -ENODEV;
    }

    // Linux itself says whether the program may have this mapping.
    if (is_shared) process().variants->await_agreement();
    const uint64_t size = align_up(call.arguments[1], kPageSize);
    const int trial_flags = (flags & MAP_TYPE) | (flags & MAP_SYNC) | MAP_NORESERVE;
    const long trial =
        raw_syscall(SYS_mmap, 0, size, protection & (PROT_READ | PROT_WRITE | PROT_EXEC), trial_flags, fd, offset);
    if (is_error(trial)) return trial;
    Mapping memory(reinterpret_cast<void*>(trial), size);
    MapAnswer answer{MapSource::LastLoan, 0};
    if (is_shared && mprotect(memory.data(), size, PROT_READ | PROT_WRITE) == 0) {
        answer.mirror = add_mirror(std::move(memory), offset);
    }

    // Loaders mark the first mapping of a library, whose code follows.
    const bool may_hold_code = (protection & PROT_EXEC) != 0 || (flags & MAP_DENYWRITE) != 0;
    if (is_shared && (protection & PROT_WRITE) != 0) {
        answer.source = MapSource::Mirror;
    } else if (call.integer(0) == 0 || !loan_ || loan_->device != status.st_dev || loan_->inode != status.st_ino ||
               (may_hold_code && !loan_->may_hold_code)) {
        process().variants->lend_file(fd, may_hold_code);
        loan_ = {status.st_dev, status.st_ino, may_hold_code};
        answer.source = MapSource::NewLoan;
    }
    return call.put(6, answer);
}

long MappedFiles::attach_segment(Call& call) {
    const long address = raw_syscall(SYS_shmat, call.integer(0), 0, call.integer(1) & SHM_RDONLY);
    if (is_error(address)) return address;
    shmid_ds segment{};
    shmctl(call.integer(0), IPC_STAT, &segment);
    const size_t size = align_up(segment.shm_segsz, kPageSize);
    call.put(2, MapAnswer{MapSource::Mirror, add_mirror(Mapping(reinterpret_cast<void*>(address), size), 0)});
    return size;
}

long MappedFiles::resize(Mirror& mirror, uint64_t file_end) {
    const uint64_t size = file_end - mirror.file_offset;
    if (size <= mirror.memory.size()) return 0;
    const long address = raw_syscall(SYS_mremap, mirror.memory.data(), mirror.memory.size(), size, MREMAP_MAYMOVE);
    if (is_error(address)) return address;
    mirror.memory.release();
    mirror.memory = Mapping(reinterpret_cast<void*>(address), size);
    return 0;
}

long MappedFiles::access(Twin& twin, Call& call) {
    const auto found = mirrors_.find(call.integer(0));
    if (found == mirrors_.end()) return -EINVAL;
    Mirror& mirror = found->second;
    const uint64_t offset = call.arguments[1];
    const std::span data = call.row.arguments[2].is_buffer() ? call.buffer(2) : std::span<std::byte>{};
    switch (call.row.number) {
        case kSharedRead: {
            const std::span source = mirror.present(offset, data.size(), MADV_POPULATE_READ);
            std::ranges::copy(source, data.begin());
            return source.size();
        }
        case kSharedWrite: {
            const std::span target = mirror.present(offset, data.size(), MADV_POPULATE_WRITE);
            std::ranges::copy(data.first(target.size()), target.begin());
            return target.size();
        }
        case kSharedExchange:
            return exchange(mirror.present(offset, data.size(), MADV_POPULATE_WRITE), data, call.buffer(3));
        case kSharedFutex: return use_futex(twin, call, mirror.present(offset, sizeof(uint32_t), MADV_POPULATE_READ));
        case kSharedAdvise: {
            const std::span range = mirror.present(offset, call.arguments[2], MADV_NORMAL);
            if (call.integer(3) == SYS_msync)
                return raw_syscall(SYS_msync, range.data(), range.size(), call.integer(4));
            return raw_syscall(SYS_madvise, range.data(), range.size(), MADV_REMOVE);
        }
        case kSharedResize: return resize(mirror, offset);
        default: mirrors_.erase(found); return 0;
    }
}

}  // namespace mvee::executor
