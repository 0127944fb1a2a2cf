// The agent's own account of the program's memory. Addresses are chosen from it, so all variants choose alike.
#pragma once

#include <span>

#include "monitor/protocol/limits.h"

namespace mvee::agent {

enum class Backing : uint8_t {
    Anonymous,
    SharedAnonymous,
    File,
    SharedFile,  // Never yet writable, so the variant reads the file's own pages.
    Mirror,      // A writable shared file. Its pages are out of reach, and each access goes to the executor.
};

struct Region {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset = 0;
    uint32_t code_file = 0;
    uint32_t mirror = 0;
    uint8_t protection = 0;
    Backing backing = Backing::Anonymous;

    uint64_t size() const { return end - start; }
    uint64_t offset_of(uint64_t address) const { return file_offset + (address - start); }
    bool is_file() const { return backing >= Backing::File; }
};

namespace regions {

std::span<const Region> all();
const Region* find(uint64_t address);
std::span<const Region> overlapping(uint64_t start, uint64_t end);
bool is_covered(uint64_t start, uint64_t end);
inline bool is_free(uint64_t start, uint64_t end) { return overlapping(start, end).empty(); }

// The highest free place between two addresses, or zero.
uint64_t find_free(uint64_t size, uint64_t lowest, uint64_t highest);

// Splits regions at both ends of a range, so that the caller can change those inside. merge() undoes needless splits.
std::span<Region> isolate(uint64_t start, uint64_t end);
void merge(uint64_t start, uint64_t end);

void erase(uint64_t start, uint64_t end);
void insert(const Region& region);

}  // namespace regions
}  // namespace mvee::agent
