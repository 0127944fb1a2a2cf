#pragma once

#include <sys/random.h>

#include <array>
#include <bit>
#include <random>

#include "monitor/base/failure.h"

namespace mvee {

// The kernel's random numbers, fetched in batches.
class Entropy {
public:
    using result_type = uint64_t;
    static constexpr uint64_t min() { return 0; }
    static constexpr uint64_t max() { return UINT64_MAX; }

    uint64_t operator()() {
        if (used_ == words_.size()) {
            checked(getrandom(words_.data(), sizeof words_, 0), "cannot get random numbers");
            used_ = 0;
        }
        return words_[used_++];
    }
    uint64_t multiple_below(uint64_t limit, uint64_t unit) {
        return std::uniform_int_distribution<uint64_t>(0, limit / unit - 1)(*this) * unit;
    }

    std::array<uint8_t, 16> bytes() { return std::bit_cast<std::array<uint8_t, 16>>(std::array{(*this)(), (*this)()}); }

private:
    std::array<uint64_t, 32> words_{};
    size_t used_ = words_.size();
};

}  // namespace mvee
