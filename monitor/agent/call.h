// One request to the executor, marshalled by its row in the table.
#pragma once

#include <sys/uio.h>

#include "monitor/protocol/event.h"
#include "monitor/protocol/offers.h"
#include "monitor/syscalls/table.h"
#include "monitor/x86_64/processor.h"

namespace mvee::agent {

using syscalls::Arguments;

// Data that lies in several buffers of the program, of which the first `skipped` bytes are done with.
struct Scattered {
    std::span<const iovec> parts;
    size_t skipped = 0;
};

class Call {
public:
    Call(uint64_t number, const Arguments& arguments) : number_(number), arguments_(arguments) {}

    // A number is what the program gave. A pointer leads to the agent's own memory.
    template <typename... Values>
    explicit Call(uint64_t number, Values... values) : number_(number) {
        [[maybe_unused]] size_t index = 0;
        (with(index++, values), ...);
    }

    template <typename T>
    Call& with(size_t index, T value) {
        arguments_[index] = to_word(value);
        is_own_buffer_[index] = std::is_pointer_v<T>;
        return *this;
    }
    Call& with_data(const Scattered* data) {
        data_ = data;
        return *this;
    }
    Call& with_flag(RequestFlag flag) {
        flags_ |= flag;
        return *this;
    }

    // Other threads may run before the reply comes, and signals may come with it.
    long ask();
    long ask_quietly() { return with_flag(kQuiet).ask(); }
    // Goes on without a reply.
    void tell();

    uint8_t result_flags() const { return result_flags_; }

    // Takes a reply that answers no request.
    static long await_reply() { return Call(syscalls::kCheckpoint).read_reply(); }

private:
    RequestHeader make_header();
    void write_request(const RequestHeader& header);
    uint64_t word_for_claim() const;
    long take_claim(Offers::Claim claim, uint64_t word);
    uint64_t encode(size_t index);
    uint64_t measure_buffer(size_t index);
    uint32_t word_behind(size_t index) const;
    void write_buffer(size_t index);

    long read_reply();
    void read_output(size_t index, size_t size);
    void read_relocation(const Event& event);
    bool copy_out(size_t index, size_t offset, const void* from, size_t size);

    uint16_t number_;
    uint16_t flags_ = 0;
    uint8_t result_flags_ = 0;
    bool output_faulted_ = false;
    Arguments arguments_{};
    std::array<bool, kMaxArguments> is_own_buffer_{};
    std::array<uint32_t, kMaxArguments> sizes_{};
    const Scattered* data_ = nullptr;
    const syscalls::Row* row_ = nullptr;
};

inline constinit Offers offers;

// Requests without a reply add up, until the executor should get a word in.
inline constexpr uint32_t kCheckpointDistance = 1024;
void note_unanswered(uint32_t weight);
bool checkpoint_is_due();

// Tells of a call that the agent has found invalid, and returns the negated error.
long reject(uint64_t number, int error);

// The same for a call that mvee does not support, which is also reported.
long refuse(uint64_t number, uint32_t command, int error);

}  // namespace mvee::agent
