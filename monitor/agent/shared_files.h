// Writable shared files. A store to one is an effect, so the variant has only a private stand-in that faults: each
// access fetches a few bytes from the executor's mirror, runs one instruction on them, and sends back what changed.
#pragma once

#include "monitor/agent/regions.h"
#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent::shared_files {

void note_mirror(uint32_t mirror);
// A region has gone. release_unused() then has the executor unmap the mirrors that no region needs.
void release_is_due();
void release_unused();

// Brings the stand-in up to date, and returns where the file's pages end if that is before `end`.
uint64_t fetch(const Region& region, uint64_t start, uint64_t end);

// Opens the stand-in pages in a range to the agent.
class Exposure {
public:
    Exposure(uint64_t address, size_t size);
    ~Exposure();
    Exposure(const Exposure&) = delete;
    Exposure& operator=(const Exposure&) = delete;

    // The range will go to the file with the next write_back().
    void note_written() const;

private:
    void protect(int protection) const;

    uint64_t start_, end_;
    bool has_mirror_;
};

void write_back();

enum class Outcome { NotShared, Handled, BeyondFile };
Outcome begin_access(Registers& registers, uint64_t address, bool is_write);
bool access_is_under_way();
void finish_access(Registers& registers);
void abandon_access(Registers& registers);

}  // namespace mvee::agent::shared_files
