// The kit is all that it takes to link a program again: the linker's inputs and arguments, as a compressed tar file.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "compiler-plugins/support/support.h"

namespace mvee::toolchain {

// Contents by relative path.
using Files = std::map<std::string, std::string>;

// What only the link knew, for `mvee inspect`.
struct Manifest {
    std::string libc;  // "musl", "system" or "none".
    bool heap = false;
    uint64_t compiled_objects = 0;
    Arguments plain_inputs;
    Arguments forward_stack_inputs;
};

struct Kit {
    Manifest manifest;
    Arguments arguments;  // For lld, in the folder of `files`.
    Files files;

    static Kit unpack(std::string_view packed);
    std::string pack() const;
    void extract_to(const Path& folder) const;
};

Files read_tar(std::string_view tar);

}  // namespace mvee::toolchain
