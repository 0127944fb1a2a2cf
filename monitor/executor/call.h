// A request, made ready for the kernel: each buffer argument points to memory of the executor's, of which exactly as
// much is accessible as the program could access. So a bad pointer gets Linux's own answer.
#pragma once

#include <sys/stat.h>
#include <cstring>
#include <string_view>

#include "monitor/executor/variants.h"

namespace mvee::executor {

// Room for the buffers of one call at a time.
class Scratch {
public:
    void clear() { used_ = 0; }
    // Null if there is no room.
    std::byte* allocate(size_t size);

private:
    Mapping memory_;
    size_t used_ = 0;
};

class Call {
public:
    // A call that other threads may overtake must not point into the stream of requests.
    Call(const syscalls::RequestView& request, Scratch& scratch, bool copies_inputs);

    const syscalls::Row& row;
    const uint16_t flags;
    syscalls::Arguments arguments;
    bool may_block = false;
    uint8_t result_flags = 0;
    std::optional<struct stat> opened;  // A plain file that the call has opened for reading.

    int integer(size_t index) const { return static_cast<int>(arguments[index]); }
    bool is_null(size_t index) const { return arguments[index] == 0; }
    std::span<std::byte> buffer(size_t index) const {
        return {reinterpret_cast<std::byte*>(arguments[index]), sizes_[index]};
    }

    // Null unless the whole object, or the whole string with its end, is there.
    template <typename T>
    T* object(size_t index) const {
        return sizes_[index] >= sizeof(T) ? reinterpret_cast<T*>(arguments[index]) : nullptr;
    }
    const char* string(size_t index) const;

    // Returns zero or -EFAULT.
    template <typename T>
    long put(size_t index, const T& value) {
        if (sizes_[index] < sizeof value) return -EFAULT;
        std::memcpy(buffer(index).data(), &value, sizeof value);
        return 0;
    }

    // The text must outlive the call.
    void replace_string(size_t index, const std::string& text);
    // Moves an input to memory that the executor may change, aligned for direct I/O.
    void copy_input(size_t index);

    // Adds an event to those that follow the outputs.
    void add_relocation(int64_t offset, uint8_t digits, uint64_t neutral_address);
    void log_outputs(Variants& variants, long result) const;

private:
    struct Relocation {
        Event event;
        uint64_t address;
    };

    void place_buffer(const syscalls::RequestView& request, size_t index, bool copies_inputs);
    std::byte* allocate(size_t size, bool is_whole);
    size_t filled_size(size_t index, long result) const;

    Scratch& scratch_;
    std::array<uint32_t, kMaxArguments> sizes_{};
    std::array<bool, kMaxArguments> is_whole_{};
    std::vector<Mapping> guarded_;
    std::vector<Relocation> relocations_;
};

}  // namespace mvee::executor
