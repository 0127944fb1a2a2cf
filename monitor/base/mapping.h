#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <utility>

#include "monitor/base/failure.h"

namespace mvee {

// Owns a range of the address space.
class Mapping {
public:
    Mapping() = default;
    Mapping(void* start, size_t size) : start_(static_cast<std::byte*>(start)), size_(size) {}
    Mapping(size_t size, int protection, int flags, int fd = -1)
        : Mapping(checked(mmap(nullptr, size, protection, flags, fd, 0), "cannot map memory"), size) {}
    Mapping(Mapping&& other) noexcept : start_(std::exchange(other.start_, nullptr)), size_(other.size_) {}
    Mapping& operator=(Mapping other) noexcept {
        std::swap(start_, other.start_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~Mapping() {
        if (start_ != nullptr) munmap(start_, size_);
    }

    // Zeros that cost nothing until they are used.
    static Mapping reserve(size_t size, int sharing = MAP_PRIVATE) {
        return {size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK};
    }

    std::byte* data() const { return start_; }
    size_t size() const { return size_; }
    std::byte* release() { return std::exchange(start_, nullptr); }
    explicit operator bool() const { return start_ != nullptr; }

    template <typename T>
    T& as() const {
        return *reinterpret_cast<T*>(start_);
    }

private:
    std::byte* start_ = nullptr;
    size_t size_ = 0;
};

}  // namespace mvee
