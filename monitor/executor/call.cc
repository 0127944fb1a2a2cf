#include "monitor/executor/call.h"

#include <algorithm>

namespace mvee::executor {
namespace {

using namespace syscalls;

constexpr size_t kScratchSize = 2 * kMiB;
constexpr size_t kGuardSize = 16 * kMiB;
constexpr size_t kSectorSize = 512;
constexpr uint64_t kKernelAddress = 0xffff'8000'0000'0000;

}  // namespace

std::byte* Scratch::allocate(size_t size) {
    if (!memory_) memory_ = Mapping::reserve(kScratchSize);
    const size_t start = align_up(used_, size % kSectorSize == 0 ? kPageSize : 16);
    if (start + size > kScratchSize) return nullptr;
    used_ = start + size;
    return memory_.data() + start;
}

Call::Call(const RequestView& request, Scratch& scratch, bool copies_inputs)
    : row(*request.row), flags(request.header.flags), arguments(request.header.arguments), scratch_(scratch) {
    scratch.clear();
    for (size_t index = 0; index < kMaxArguments; ++index) {
        const Kind kind = row.arguments[index].kind;
        if (kind == Kind::Int || kind == Kind::Descriptor || kind == Kind::Process) {
            arguments[index] = static_cast<int64_t>(integer(index));
        } else if (row.arguments[index].is_buffer() && arguments[index] != kNullBuffer) {
            place_buffer(request, index, copies_inputs);
        }
    }
}

std::byte* Call::allocate(size_t size, bool is_whole) {
    if (std::byte* room = is_whole ? scratch_.allocate(size) : nullptr) return room;
    const size_t pages = align_up(size, kPageSize);
    std::byte* start = guarded_.emplace_back(pages + kGuardSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS).data();
    checked(mprotect(start, pages, PROT_READ | PROT_WRITE), "cannot make room for a buffer");
    return start + pages - size;
}

void Call::place_buffer(const RequestView& request, size_t index, bool copies_inputs) {
    const Argument& argument = row.arguments[index];
    if (arguments[index] == kWildBuffer) {
        arguments[index] = kKernelAddress;
        return;
    }
    const size_t size = sizes_[index] = accessible_size_of(arguments[index]);
    const Bytes input = request.inputs[index];
    uint32_t pointed_to = 0;
    if (extent_is_indirect(argument) && request.inputs[argument.source].size() >= sizeof pointed_to) {
        std::memcpy(&pointed_to, request.inputs[argument.source].data(), sizeof pointed_to);
    }
    const bool is_terminated = argument.kind == Kind::String && size > 0 && input.back() == std::byte{0};
    is_whole_[index] = is_terminated || size >= extent_of(row, index, request.header.arguments, pointed_to);

    if (argument.is_input()) {
        arguments[index] = to_word(input.data());
        if (copies_inputs || !is_whole_[index] || argument.is_output() || argument.shape == Shape::Signals)
            copy_input(index);
    } else {
        arguments[index] = to_word(allocate(size, is_whole_[index]));
        // Linux leaves holes in some structures.
        if (argument.filled != Filled::ByResult) std::ranges::fill(buffer(index), std::byte{0});
    }
}

void Call::copy_input(size_t index) {
    std::byte* copy = allocate(sizes_[index], is_whole_[index]);
    std::ranges::copy(buffer(index), copy);
    arguments[index] = to_word(copy);
}

const char* Call::string(size_t index) const {
    const bool is_terminated = sizes_[index] > 0 && buffer(index).back() == std::byte{0};
    return is_terminated ? reinterpret_cast<const char*>(arguments[index]) : nullptr;
}

void Call::replace_string(size_t index, const std::string& text) {
    arguments[index] = to_word(text.c_str());
    sizes_[index] = text.size() + 1;
}

size_t Call::filled_size(size_t index, long result) const {
    const Argument& argument = row.arguments[index];
    const size_t size = sizes_[index];
    if (argument.kind == Kind::InOut) {
        // A failed call may still have changed a length or a time-out.
        return !is_error(result) || argument.shape == Shape::Bytes || argument.shape == Shape::PollEntries ? size : 0;
    }
    if (argument.filled == Filled::OnInterrupt) return result == -EINTR ? size : 0;
    if (is_error(result)) return 0;
    switch (argument.filled) {
        case Filled::IfPositive: return result > 0 ? size : 0;
        case Filled::ByResult:
            return std::min<size_t>(size,
                                    result * argument.unit + (argument.extent == Extent::Message ? sizeof(long) : 0));
        case Filled::ByLength: {
            const auto* length = object<uint32_t>(argument.source);
            return length == nullptr ? 0 : std::min<size_t>(size, *length);
        }
        default: return size;
    }
}

void Call::add_relocation(int64_t offset, uint8_t digits, uint64_t neutral_address) {
    relocations_.push_back({{.type = EventType::Relocate, .detail = digits, .value = offset}, neutral_address});
}

void Call::log_outputs(Variants& variants, long result) const {
    for (size_t index = 0; index < kMaxArguments; ++index) {
        if (sizes_[index] == 0 || !row.arguments[index].is_output()) continue;
        if (const size_t size = filled_size(index, result); size > 0) {
            variants.log({EventType::Output, static_cast<uint8_t>(index)}, buffer(index).first(size));
        }
    }
    for (const Relocation& relocation : relocations_) variants.log(relocation.event, bytes_of(relocation.address));
}

}  // namespace mvee::executor
