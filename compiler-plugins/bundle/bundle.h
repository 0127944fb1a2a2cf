// Finds the variants that mvee-cc has embedded in a program.
#pragma once

#include <cstdint>
#include <vector>

namespace mvee::bundle {

// A complete ELF executable inside the file. Its own file offsets count from `offset`, which is page-aligned.
struct Image {
    uint64_t offset;
    uint64_t size;
};

struct Contents {
    std::vector<Image> variants;  // Empty for an ordinary file and for a damaged one.
    bool damaged;                 // The file announces variants that cannot be read.
};

// Uses only pread, and trusts nothing in the file. The first variant is the file itself.
Contents read_variants(int fd);

}  // namespace mvee::bundle
