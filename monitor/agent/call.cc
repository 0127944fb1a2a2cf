#include "monitor/agent/call.h"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>

#include "monitor/agent/channel.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/shared_files.h"
#include "monitor/agent/signals.h"
#include "monitor/agent/threads.h"
#include "monitor/syscalls/shapes.h"

namespace mvee::agent {
namespace {

using namespace syscalls;

constexpr size_t kDataArgument = 1;
// Nothing but their number bounds how long a signal waits behind a variant's own calls.
constexpr uint32_t kWeightOfOwnCall = kCheckpointDistance / 64;

uint32_t requests_without_reply;

std::byte* offered_input(uint64_t fd) {
    static std::byte* inputs;
    if (inputs == nullptr) inputs = reserve<std::byte>(Offers::kSlotCount * Offers::kMaxInput);
    return inputs + Offers::slot_of(fd) * Offers::kMaxInput;
}

void read_offer() {
    Offer offer{};
    channel.read(&offer, sizeof offer);
    channel.read(offered_input(offer.fd), std::min(align_up(offer.input_size, 8), Offers::kMaxInput));
    offers.add(offer);
}

// Calls `visit(address, size, offset)` on the buffers that hold a stretch of the data, while it returns true.
template <typename Visitor>
bool for_each_part(const Scattered& data, size_t start, size_t size, Visitor visit) {
    start += data.skipped;
    size_t done = 0;
    for (const iovec& part : data.parts) {
        if (done == size) break;
        if (start >= part.iov_len) {
            start -= part.iov_len;
            continue;
        }
        const size_t length = std::min(part.iov_len - start, size - done);
        if (!visit(to_word(part.iov_base) + start, length, done)) return false;
        done += length;
        start = 0;
    }
    return true;
}

Access access_of(Kind kind) {
    if (kind == Kind::InOut) return Access::Both;
    return kind == Kind::Out ? Access::Write : Access::Read;
}

bool needs_cleaning(Shape shape) { return shape != Shape::Bytes && shape != Shape::Path && shape != Shape::Signals; }

}  // namespace

uint32_t Call::word_behind(size_t index) const {
    if (is_own_buffer_[index])
        return arguments_[index] == 0 ? 0 : *reinterpret_cast<const uint32_t*>(arguments_[index]);
    return load<uint32_t>(arguments_[index]).value_or(0);
}

uint64_t Call::measure_buffer(size_t index) {
    const Argument& argument = row_->arguments[index];
    const uint64_t address = arguments_[index];
    const uint64_t extent =
        extent_of(*row_, index, arguments_, extent_is_indirect(argument) ? word_behind(argument.source) : 0);
    const size_t wanted = std::min(extent, kMaxBufferSize);
    size_t size = 0;

    if (index == kDataArgument && data_ != nullptr) {
        for_each_part(*data_, 0, wanted, [&](uint64_t part, size_t length, size_t) {
            const size_t accessible = accessible_size(part, length, access_of(argument.kind));
            size += accessible;
            return accessible == length;
        });
    } else if (address == 0) {
        return kNullBuffer;
    } else if (address >= kUserSpaceEnd) {
        return kWildBuffer;
    } else if (is_own_buffer_[index]) {
        size = argument.kind == Kind::String ? 1 : wanted;  // The agent's only string is the empty one.
    } else if (argument.kind == Kind::String) {
        size = string_size(address, wanted);
    } else {
        size = accessible_size(address, wanted, access_of(argument.kind));
    }
    sizes_[index] = size;
    return size + 1;
}

uint64_t Call::encode(size_t index) {
    switch (row_->arguments[index].kind) {
        case Kind::Unused: return 0;
        case Kind::Long: return arguments_[index];
        case Kind::OpenMode:
            if ((arguments_[index - 1] & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))) == 0) return 0;
            [[fallthrough]];
        case Kind::Int:
        case Kind::Descriptor:
        case Kind::Process: return static_cast<uint32_t>(arguments_[index]);
        default: return measure_buffer(index);
    }
}

void Call::write_buffer(size_t index) {
    const size_t size = sizes_[index];
    const auto copy_in = [&](std::byte* to, size_t length, size_t offset) {
        if (index != kDataArgument || data_ == nullptr) {
            copy_from_program(to, arguments_[index] + offset, length);
            return;
        }
        for_each_part(*data_, offset, length, [&](uint64_t part, size_t part_size, size_t done) {
            copy_from_program(to + done, part, part_size);
            return true;
        });
    };

    if (const Shape shape = row_->arguments[index].shape; needs_cleaning(shape)) {
        copy_in(scratch(), size, 0);
        clear_ignored_bytes(shape, {scratch(), size});
        channel.write(scratch(), size);
    } else {
        channel.write_with(size, copy_in);
    }
    constexpr uint64_t kZeros = 0;
    channel.write(&kZeros, align_up(size, 8) - size);
}

RequestHeader Call::make_header() {
    row_ = find_row(number_, arguments_);
    RequestHeader header{.size = sizeof header, .number = number_, .flags = flags_, .arguments = {}};
    for (size_t index = 0; index < kMaxArguments; ++index) {
        header.arguments[index] = encode(index);
        if (row_->arguments[index].is_input()) header.size += align_up(sizes_[index], 8);
    }
    return header;
}

void Call::write_request(const RequestHeader& header) {
    channel.write(&header, sizeof header);
    for (size_t index = 0; index < kMaxArguments; ++index) {
        if (sizes_[index] != 0 && row_->arguments[index].is_input()) write_buffer(index);
    }
}

bool Call::copy_out(size_t index, size_t offset, const void* from, size_t size) {
    if (index != kDataArgument || data_ == nullptr) return copy_to_program(arguments_[index] + offset, from, size);
    return for_each_part(*data_, offset, size, [&](uint64_t part, size_t length, size_t done) {
        return copy_to_program(part, static_cast<const std::byte*>(from) + done, length);
    });
}

void Call::read_output(size_t index, size_t size) {
    if (row_->arguments[index].shape == Shape::PollEntries) {
        // The other fields were cleaned on the way in, and must stay as the program has them.
        for (size_t offset = 0; offset + sizeof(pollfd) <= size; offset += sizeof(pollfd)) {
            pollfd entry{};
            channel.read(&entry, sizeof entry);
            copy_out(index, offset + offsetof(pollfd, revents), &entry.revents, sizeof entry.revents);
        }
        channel.skip(align_up(size % sizeof(pollfd), 8));
        return;
    }
    channel.read_with(size, [&](const std::byte* piece, size_t length, size_t offset) {
        if (!copy_out(index, offset, piece, length)) output_faulted_ = true;
    });
    channel.skip(align_up(size, 8) - size);
}

void Call::read_relocation(const Event& event) {
    constexpr int kDigits = 4;
    uint64_t neutral = 0;
    channel.read(&neutral, sizeof neutral);
    const uint64_t high_part = process.window.from_neutral(neutral) >> 32;
    for (int digit = 0; digit < kDigits; ++digit) {
        const char letter = "0123456789abcdef"[(high_part >> 4 * (kDigits - 1 - digit)) & 15];
        const bool is_in_output = (event.detail & (1 << digit)) != 0;
        if (is_in_output) copy_out(kDataArgument, event.value + digit, &letter, 1);
    }
}

long Call::read_reply() {
    for (;;) {
        Event event{};
        channel.read(&event, sizeof event);
        switch (event.type) {
            case EventType::Output: read_output(event.detail, event.payload_size); break;
            case EventType::Relocate: read_relocation(event); break;
            case EventType::Signal: signals::read_delivery(); break;
            case EventType::Switch: threads::switch_to(event.value); break;
            case EventType::Offer: read_offer(); break;
            case EventType::Withdraw: offers.withdraw(Withdrawal{event.detail}, static_cast<int>(event.value)); break;
            case EventType::Clock: break;
            case EventType::Interrupt: give_up();
            case EventType::Result:
                result_flags_ = event.detail;
                requests_without_reply = 0;
                shared_files::write_back();
                return output_faulted_ ? -EFAULT : event.value;
        }
    }
}

uint64_t Call::word_for_claim() const {
    uint64_t word = 0;
    if (const auto index = Offers::word_argument(number_)) {
        copy_from_program(&word, arguments_[*index], std::min<size_t>(sizes_[*index], sizeof word));
    }
    return word;
}

long Call::take_claim(Offers::Claim claim, uint64_t word) {
    const std::byte* input = offered_input(static_cast<uint32_t>(arguments_[0])) + claim.input_offset;
    if (number_ == SYS_sendfile) {
        word += claim.result;
        copy_out(2, 0, &word, sizeof word);
    } else if (number_ == SYS_fstat || number_ == SYS_newfstatat) {
        copy_out(number_ == SYS_fstat ? 1 : 2, 0, input, sizeof(struct stat));
    } else if (row_->type == Class::Input && claim.result > 0) {
        copy_out(kDataArgument, 0, input, claim.result);
    }
    note_unanswered(1);
    shared_files::write_back();
    return claim.result;
}

long Call::ask() {
    if (signals::are_due()) with_flag(kQuiet);
    RequestHeader header = make_header();
    const uint64_t word = word_for_claim();
    const auto claim = offers.claim(header, word);
    if (claim) header.flags |= kNoReply;
    write_request(header);
    channel.alert_executor();
    return claim ? take_claim(*claim, word) : read_reply();
}

void Call::tell() {
    write_request(with_flag(kNoReply).make_header());
    channel.publish();
    note_unanswered(kWeightOfOwnCall);
}

void note_unanswered(uint32_t weight) { requests_without_reply += weight; }

bool checkpoint_is_due() { return requests_without_reply >= kCheckpointDistance; }

long reject(uint64_t number, int error) {
    Call(kInvalid, number, error).tell();
    return -error;
}

long refuse(uint64_t number, uint32_t command, int error) {
    Call(kRefused, number, command, error).ask();
    return -error;
}

}  // namespace mvee::agent
