#include "monitor/supervisor/layouts.h"

#include <sys/random.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <span>

#include "monitor/base/failure.h"

namespace mvee::supervisor {
namespace {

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

private:
    std::array<uint64_t, 32> words_{};
    size_t used_ = words_.size();
};

Layout draw_offsets(Entropy& entropy) {
    const auto jitter = [&] { return entropy.multiple_below(4 * kGiB, kPageSize); };
    return {.program = 4 * kGiB + jitter(),
            .heap = 16 * kGiB + jitter(),
            .mappings_top = kWindowSize - 16 * kGiB - jitter(),
            .stack_top = kWindowSize - jitter()};
}

Window draw_window(Entropy& entropy, std::span<const StartMessage> earlier) {
    for (;;) {
        const uint64_t base = kWindowZoneStart +
                              entropy.multiple_below(kWindowZoneEnd - kWindowZoneStart - kWindowSize, kWindowAlignment);
        const auto overlaps = [&](const StartMessage& other) {
            return other.window.contains(base) || Window{base}.contains(other.window.base);
        };
        if (std::ranges::none_of(earlier, overlaps)) return {base};
    }
}

// The variants get different rotations of one permutation, so no number means the same call in two of them.
void draw_call_numbers(Entropy& entropy, std::span<StartMessage> messages) {
    std::array<uint16_t, kPermutedCalls> numbers{}, rotations{};
    std::iota(numbers.begin(), numbers.end(), 0);
    std::ranges::shuffle(numbers, entropy);
    std::ranges::sample(numbers, rotations.begin(), messages.size(), entropy);
    for (size_t variant = 0; variant < messages.size(); ++variant) {
        std::ranges::rotate_copy(numbers, numbers.begin() + rotations[variant], messages[variant].call_numbers.begin());
    }
}

}  // namespace

std::vector<StartMessage> draw_layouts(const StartOrder& order, size_t variant_count, bool patches_calls) {
    Entropy entropy;
    const Layout layout = draw_offsets(entropy);
    std::vector<StartMessage> messages;
    for (const StartOrder::Images& images : std::span(order.images.data(), variant_count)) {
        StartMessage message{.window = draw_window(entropy, messages),
                             .layout = layout,
                             .program = images.program,
                             .interpreter = images.interpreter,
                             .strings_size = order.strings_size,
                             .programs_differ = order.programs_differ,
                             .patches_calls = patches_calls,
                             .random_bytes = std::bit_cast<std::array<uint8_t, 16>>(std::array{entropy(), entropy()}),
                             .call_numbers = {}};
        // Go seeds its scheduler and its maps from these bytes, where C has only canaries.
        if (images.program.seeds_from_auxiliary_vector && !messages.empty())
            message.random_bytes = messages[0].random_bytes;
        messages.push_back(message);
    }
    if (std::ranges::any_of(messages,
                            [](const StartMessage& message) { return message.program.wants_permuted_calls; })) {
        draw_call_numbers(entropy, messages);
    }
    return messages;
}

}  // namespace mvee::supervisor
