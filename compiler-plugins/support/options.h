// The options that mvee-cc adds to Clang's.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace mvee::toolchain {

// Carries the options from mvee-cc through Clang to mvee-ld. A linker argument would make `mvee-cc -v` link.
constexpr const char* kOptionsVariable = "MVEE_LINK_OPTIONS";

enum class Libc { kMusl, kSystem };

// Decides the variants of a program.
struct Layout {
    uint64_t seed = 0;
    unsigned variants = 2;
    bool reversed_first = false;
};

struct Options {
    std::optional<Libc> libc;
    Layout layout;
    bool reverse_stack = true;

    // Returns whether `argument` is one of these options. Fails if it is, but has a bad value.
    bool take(std::string_view argument);
};

}  // namespace mvee::toolchain
