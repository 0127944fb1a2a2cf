#include "monitor/syscalls/table.h"

#include <linux/capability.h>

#include "monitor/syscalls/rows.h"

namespace mvee::syscalls {
namespace {

struct RowRange {
    uint16_t first;
    uint16_t count;
};

constexpr auto kIndex = [] {
    std::array<RowRange, kCallCount> index{};
    for (size_t position = 0; position < std::size(kRows); ++position) {
        RowRange& range = index.at(kRows[position].number);
        if (range.count == 0) range.first = position;
        ++range.count;
    }
    return index;
}();

constexpr bool rows_of_a_call_are_adjacent() {
    for (size_t position = 0; position < std::size(kRows); ++position) {
        const RowRange range = kIndex[kRows[position].number];
        if (position >= range.first + range.count) return false;
        if (range.count > 1 && kRows[position].command.argument == Command::kNone) return false;
    }
    return true;
}
static_assert(rows_of_a_call_are_adjacent());

}  // namespace

std::span<const Row> all_rows() { return kRows; }

std::span<const Row> rows_of(uint64_t number) {
    if (number >= kCallCount) return {};
    return {kRows + kIndex[number].first, kIndex[number].count};
}

const Row* find_row(uint64_t number, const Arguments& arguments) {
    for (const Row& row : rows_of(number)) {
        const Command command = row.command;
        if (command.argument == Command::kNone) return &row;
        if (static_cast<uint32_t>(arguments[command.argument]) == command.value) return &row;
    }
    return nullptr;
}

uint64_t extent_of(const Row& row, size_t index, const Arguments& arguments, uint32_t pointed_to) {
    const Argument& argument = row.arguments[index];
    uint64_t count = arguments[argument.source];
    if (row.arguments[argument.source].kind == Kind::Int) count = static_cast<uint32_t>(count);
    // More than any buffer holds, and small enough to multiply.
    if (count > UINT32_MAX) count = UINT32_MAX;

    switch (argument.extent) {
        case Extent::Fixed: return argument.unit;
        case Extent::Counted: return count * argument.unit;
        case Extent::Message: return count + sizeof(long);
        case Extent::Bits: return align_up(count, 64) / 8;
        case Extent::Length: return pointed_to;
        case Extent::Capabilities:
            return (pointed_to == _LINUX_CAPABILITY_VERSION_1 ? 1 : 2) * sizeof(__user_cap_data_struct);
    }
    return 0;
}

}  // namespace mvee::syscalls
