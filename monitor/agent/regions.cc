#include "monitor/agent/regions.h"

#include <algorithm>

#include "monitor/agent/process.h"

namespace mvee::agent::regions {
namespace {

constexpr size_t kCapacity = 1 << 20;

// In ascending order.
Region* table;
size_t count;

Region* first_ending_after(uint64_t address) {
    return std::partition_point(table, table + count, [&](const Region& region) { return region.end <= address; });
}

std::span<Region> touching(uint64_t start, uint64_t end) {
    Region* first = first_ending_after(start);
    return {first,
            std::partition_point(first, table + count, [&](const Region& region) { return region.start < end; })};
}

void insert_at(Region* place, const Region& region) {
    if (count == kCapacity) give_up();
    std::copy_backward(place, table + count, table + count + 1);
    *place = region;
    ++count;
}

void remove(std::span<Region> gone) {
    std::copy(gone.data() + gone.size(), table + count, gone.data());
    count -= gone.size();
}

void split_at(uint64_t address) {
    Region* lower = first_ending_after(address);
    if (lower == table + count || lower->start >= address) return;
    Region upper = *lower;
    upper.start = lower->end = address;
    upper.file_offset = lower->offset_of(address);
    insert_at(lower + 1, upper);
}

bool continues(const Region& lower, const Region& upper) {
    return lower.end == upper.start && lower.protection == upper.protection && lower.backing == upper.backing &&
           lower.code_file == upper.code_file && lower.mirror == upper.mirror &&
           (!lower.is_file() || lower.offset_of(lower.end) == upper.file_offset);
}

}  // namespace

std::span<const Region> all() { return {table, count}; }

const Region* find(uint64_t address) {
    const Region* region = first_ending_after(address);
    return region != table + count && region->start <= address ? region : nullptr;
}

std::span<const Region> overlapping(uint64_t start, uint64_t end) { return touching(start, end); }

bool is_covered(uint64_t start, uint64_t end) {
    for (const Region& region : touching(start, end)) {
        if (region.start > start) return false;
        start = region.end;
    }
    return start >= end;
}

uint64_t find_free(uint64_t size, uint64_t lowest, uint64_t highest) {
    const std::span<Region> taken = touching(lowest, highest);
    for (auto region = taken.rbegin(); region != taken.rend(); ++region) {
        if (region->end <= highest && highest - region->end >= size) break;
        highest = region->start;
    }
    return highest >= lowest && highest - lowest >= size ? highest - size : 0;
}

std::span<Region> isolate(uint64_t start, uint64_t end) {
    split_at(start);
    split_at(end);
    return touching(start, end);
}

void merge(uint64_t start, uint64_t end) {
    const std::span<Region> near = touching(start == 0 ? 0 : start - 1, end + 1);
    if (near.empty()) return;
    size_t last = 0;
    for (const Region& region : near.subspan(1)) {
        if (continues(near[last], region)) {
            near[last].end = region.end;
        } else {
            near[++last] = region;
        }
    }
    if (last + 1 < near.size()) remove(near.subspan(last + 1));
}

void erase(uint64_t start, uint64_t end) {
    if (!is_free(start, end)) remove(isolate(start, end));
}

void insert(const Region& region) {
    if (table == nullptr) table = reserve<Region>(kCapacity);
    erase(region.start, region.end);
    insert_at(first_ending_after(region.start), region);
    merge(region.start, region.end);
}

}  // namespace mvee::agent::regions
