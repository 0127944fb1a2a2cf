#include "monitor/agent/program_memory.h"

#include <algorithm>

#include "monitor/agent/regions.h"
#include "monitor/agent/shared_files.h"
#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent {
namespace {

bool includes(Access access, int protection) { return (static_cast<int>(access) & protection) != 0; }

bool permits(const Region& region, Access access) {
    return includes(access, PROT_WRITE) ? (region.protection & PROT_WRITE) != 0 : region.protection != PROT_NONE;
}

// Pages beyond the end of a mapped file are not there. Returns where they begin.
uint64_t end_of_file_pages(uint64_t start, uint64_t end) {
    const auto is_there = [](uint64_t address) {
        char byte = 0;
        return guarded_copy(&byte, reinterpret_cast<const void*>(address), 1) == 0;
    };
    if (is_there(end - 1)) return end;
    while (start < end && is_there(start)) start = align_down(start, kPageSize) + kPageSize;
    return std::min(start, end);
}

}  // namespace

size_t accessible_size(uint64_t address, size_t size, Access access) {
    const uint64_t end = address + std::min(size, kUserSpaceEnd);
    uint64_t reached = address;
    while (reached < end) {
        const Region* region = regions::find(reached);
        if (region == nullptr || !permits(*region, access)) break;
        const uint64_t wanted = std::min(region->end, end);
        if (region->backing == Backing::Mirror) {
            reached = includes(access, PROT_READ) ? shared_files::fetch(*region, reached, wanted) : wanted;
        } else {
            reached = region->is_file() ? end_of_file_pages(reached, wanted) : wanted;
        }
        if (reached < wanted) break;
    }
    return reached - address;
}

size_t string_size(uint64_t address, size_t limit) {
    size_t size = 0;
    while (size < limit) {
        std::array<char, 256> part;
        const size_t length = accessible_size(address + size, std::min(part.size(), limit - size), Access::Read);
        if (length == 0) break;
        copy_from_program(part.data(), address + size, length);
        for (size_t index = 0; index < length; ++index) {
            if (part[index] == 0) return size + index + 1;
        }
        size += length;
    }
    return size;
}

void copy_from_program(void* to, uint64_t address, size_t size) {
    const shared_files::Exposure exposure(address, size);
    guarded_copy(to, reinterpret_cast<const void*>(address), size);
}

bool copy_to_program(uint64_t address, const void* from, size_t size) {
    const shared_files::Exposure exposure(address, size);
    exposure.note_written();
    return guarded_copy(reinterpret_cast<void*>(address), from, size) == 0;
}

bool load_bytes(void* to, uint64_t address, size_t size) {
    if (accessible_size(address, size, Access::Read) != size) return false;
    copy_from_program(to, address, size);
    return true;
}

bool store_bytes(uint64_t address, const void* from, size_t size) {
    if (accessible_size(address, size, Access::Write) != size || !copy_to_program(address, from, size)) return false;
    shared_files::write_back();
    return true;
}

}  // namespace mvee::agent
