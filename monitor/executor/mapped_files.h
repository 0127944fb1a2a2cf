// Files that the program maps. A variant only ever gets a descriptor with which it cannot change the file. If the
// program may write through the mapping, the executor maps the file too, as a mirror, and applies the agreed stores.
#pragma once

#include <sys/types.h>

#include <map>

#include "monitor/executor/twin.h"

namespace mvee::executor {

class MappedFiles {
public:
    long map(Call& call);
    long attach_segment(Call& call);
    // The agent's requests about a mirror.
    long access(Twin& twin, Call& call);

    void forget_loan() { loan_.reset(); }

private:
    struct Loan {
        dev_t device;
        ino_t inode;
        bool may_hold_code;
    };
    struct Mirror {
        Mapping memory;
        uint64_t file_offset;

        // The part of a range that the mapping and the file both have.
        std::span<std::byte> present(uint64_t offset, size_t size, int advice) const;
    };

    uint32_t add_mirror(Mapping memory, uint64_t file_offset);
    static long resize(Mirror& mirror, uint64_t file_end);

    std::optional<Loan> loan_;
    std::map<uint32_t, Mirror> mirrors_;
    uint32_t last_mirror_ = 0;
};

}  // namespace mvee::executor
