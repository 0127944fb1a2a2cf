#include "monitor/syscalls/request_view.h"

#include <algorithm>
#include <cstring>

namespace mvee::syscalls {
namespace {

bool is_valid(const Argument& argument, uint64_t value) {
    if (argument.kind == Kind::Unused) return value == 0;
    if (argument.kind == Kind::Long) return true;
    return argument.is_buffer() ? accessible_size_of(value) <= kMaxBufferSize : value <= UINT32_MAX;
}

}  // namespace

std::optional<RequestView> view_request(std::span<const std::byte> bytes) {
    std::optional<RequestView> view;
    if (bytes.size() < sizeof(RequestHeader)) return view;
    RequestHeader& header = view.emplace().header;
    std::memcpy(&header, bytes.data(), sizeof header);
    const Row* row = view->row = find_row(header.number, header.arguments);
    bool is_sound = row != nullptr && header.size == bytes.size() && (view->has(kNoReply) || row->type != Class::Own);

    size_t offset = sizeof header;
    for (size_t index = 0; is_sound && index < kMaxArguments; ++index) {
        is_sound = is_valid(row->arguments[index], header.arguments[index]);
        if (!is_sound || !row->arguments[index].is_input()) continue;
        const size_t size = accessible_size_of(header.arguments[index]);
        is_sound = align_up(size, 8) <= bytes.size() - offset;
        if (is_sound) view->inputs[index] = bytes.subspan(offset, size);
        offset += align_up(size, 8);
    }
    if (!is_sound || offset != bytes.size()) view.reset();
    return view;
}

size_t offset_of_input(const Row& row, const RequestHeader& header, size_t argument) {
    size_t offset = sizeof header;
    for (size_t index = 0; index < argument; ++index) {
        if (!row.arguments[index].is_input()) continue;
        offset += align_up(std::min(accessible_size_of(header.arguments[index]), kMaxBufferSize), 8);
    }
    return offset;
}

std::optional<Place> place_of(const RequestHeader& header, size_t offset) {
    constexpr size_t kFirstArgument = offsetof(RequestHeader, arguments);
    const Row* row = find_row(header.number, header.arguments);
    if (row == nullptr || offset < kFirstArgument) return std::nullopt;
    if (offset < sizeof header) return Place{(offset - kFirstArgument) / sizeof(uint64_t), std::nullopt};
    for (size_t index = 0; index < kMaxArguments; ++index) {
        if (offset < offset_of_input(*row, header, index + 1)) {
            return Place{index, offset - offset_of_input(*row, header, index)};
        }
    }
    return std::nullopt;
}

}  // namespace mvee::syscalls
