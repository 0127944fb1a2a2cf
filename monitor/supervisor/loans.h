// Hands files to variants for mapping, and knows the code in them.
#pragma once

#include <sys/stat.h>

#include <map>
#include <tuple>

#include "monitor/supervisor/variant.h"

namespace mvee::supervisor {

class Loans {
public:
    // `start` is where the variants' ELF image begins in the file.
    void lend(std::span<const Variant> variants, int fd, bool may_hold_code, uint64_t start = 0);

    // A descriptor of a file with code that has been lent, even if it has no name any more. Otherwise -1.
    int find_code(ino_t inode) const;

    Patch plan_patch(const PatchRequest& request);

private:
    struct CodeFile {
        Descriptor file;
        std::vector<Site> sites;
        std::map<uint64_t, Patch> patches;
    };
    using Identity = std::tuple<dev_t, ino_t, off_t, time_t, long, uint64_t>;

    uint32_t study(int fd, uint64_t start);

    std::map<Identity, uint32_t> numbers_;
    std::map<uint32_t, CodeFile> code_files_;
    uint32_t last_number_ = 0;
};

}  // namespace mvee::supervisor
