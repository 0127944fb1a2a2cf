#include "monitor/supervisor/layouts.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "monitor/base/entropy.h"

namespace mvee::supervisor {
namespace {

Window draw_window(Entropy& entropy, std::span<const StartMessage> earlier) {
    for (;;) {
        const uint64_t base = kWindowZoneStart +
                              entropy.multiple_below(kWindowZoneEnd - kWindowZoneStart - kWindowSize, kWindowAlignment);
        // The fifth byte differs too, so that an overwrite of five bytes of a pointer fits one variant only.
        const auto is_alike = [&](const StartMessage& other) {
            return other.window.contains(base) || Window{base}.contains(other.window.base) ||
                   (base - other.window.base) % kWindowSize == 0;
        };
        if (std::ranges::none_of(earlier, is_alike)) return {base};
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

std::vector<StartMessage> draw_layouts(const StartOrder& order, const ConfigureOrder& configuration) {
    Entropy entropy;
    std::vector<StartMessage> messages;
    for (const StartOrder::Images& images : std::span(order.images.data(), configuration.variant_count)) {
        const ClockRole role = messages.empty() && !configuration.replays ? ClockRole::Reads : ClockRole::Follows;
        StartMessage message{.window = draw_window(entropy, messages),
                             .layout = order.layout,
                             .program = images.program,
                             .interpreter = images.interpreter,
                             .strings_size = order.strings_size,
                             .programs_differ = order.programs_differ,
                             .patches_calls = configuration.patches_calls,
                             .clock_role = configuration.is_strict ? ClockRole::Asks : role,
                             .random_bytes = entropy.bytes(),
                             .common_random_bytes = order.common_random_bytes,
                             .call_numbers = {}};
        // Go seeds its scheduler and its maps from these bytes, where C has only canaries.
        if (images.program.seeds_from_auxiliary_vector) message.random_bytes = order.common_random_bytes;
        messages.push_back(message);
    }
    if (std::ranges::any_of(messages,
                            [](const StartMessage& message) { return message.program.wants_permuted_calls; })) {
        draw_call_numbers(entropy, messages);
    }
    return messages;
}

}  // namespace mvee::supervisor
