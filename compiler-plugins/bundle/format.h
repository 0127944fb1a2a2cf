// The layout of a bundle. The file is its own first variant; a note leads to a read-only payload with the rest:
//
//     Directory | variant 1 | variant 2 ... | kit
//
// The payload is part of a loaded segment and is found by address, because `strip` keeps only that much intact.
#pragma once

#include <array>
#include <cstdint>

#include "compiler-plugins/bundle/bundle.h"
#include "compiler-plugins/bundle/notes.h"

namespace mvee::bundle {

constexpr uint64_t kPageSize = 4096;
constexpr uint32_t kMaxVariants = 16;
constexpr std::array<char, 8> kMagic = {'m', 'v', 'e', 'e', 'b', 'n', 'd', 'l'};

// The descriptor of the note MVEE_NOTE_BUNDLE.
struct Locator {
    uint32_t version;
    int32_t distance;  // From this field's address to the payload's.
};

// Offsets count from the start of the payload. A variant reaches past its end if it maps the file's search path.
struct Directory {
    std::array<char, 8> magic;
    uint64_t size;      // Of the payload.
    uint64_t checksum;  // XXH3 of the payload after the directory. Too slow to check at every exec.
    Image kit;          // What it takes to link new variants.
    uint64_t embedded_count;
    std::array<Image, kMaxVariants - 1> embedded;
};

enum class State { kAbsent, kDamaged, kOtherVersion, kPresent };

struct Payload {
    State state = State::kAbsent;
    uint64_t offset = 0;        // In the file.
    uint64_t program_size = 0;  // Up to the end of the last segment.
    Directory directory{};      // Everything that it names lies within the file.
};

Payload find_payload(int fd);

}  // namespace mvee::bundle
