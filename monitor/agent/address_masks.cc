#include "monitor/agent/address_masks.h"

#include <algorithm>

#include "monitor/agent/channel.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"

namespace mvee::agent {
namespace {

constexpr size_t kMaxDigits = 16;

std::optional<unsigned> digit_of(std::byte byte, unsigned base) {
    const auto letter = static_cast<unsigned>(byte);
    if (letter - '0' < 10) return letter - '0';
    return base == 16 && (letter | 0x20) - 'a' < 6 ? std::optional((letter | 0x20) - 'a' + 10) : std::nullopt;
}

// Only the executor can tell an address from a number that merely looks like one: it differs between variants.
bool is_address(uint64_t fd, uint64_t value) {
    if (value < kWindowZoneStart || value >= kWindowZoneEnd) return false;
    channel.show_number(value);
    return Call(syscalls::kAddressCheck, fd).ask_quietly() == 1;
}

bool mask_numbers(uint64_t fd, std::span<std::byte> text, unsigned base) {
    bool has_masked = false;
    for (size_t start = 0; start < text.size(); ++start) {
        uint64_t value = 0;
        size_t end = start;
        for (; end < text.size(); ++end) {
            const auto digit = digit_of(text[end], base);
            if (!digit) break;
            value = value * base + *digit;
        }
        if (end - start <= kMaxDigits && is_address(fd, value)) {
            std::ranges::fill(text.subspan(start, end - start), std::byte{'x'});
            has_masked = true;
        }
        start = end;
    }
    return has_masked;
}

}  // namespace

std::span<std::byte> mask_addresses(uint64_t fd, std::span<const iovec> parts) {
    size_t size = 0;
    for (const iovec& part : parts) {
        if (part.iov_len > kPieceSize - size || !load_bytes(scratch() + size, to_word(part.iov_base), part.iov_len))
            return {};
        size += part.iov_len;
    }
    // Hex comes first: whether its digits are all decimal ones too differs between variants.
    const std::span text(scratch(), size);
    const bool has_hex = mask_numbers(fd, text, 16);
    return mask_numbers(fd, text, 10) || has_hex ? text : std::span<std::byte>{};
}

}  // namespace mvee::agent
