// mvee's exit statuses, and the exception for what keeps mvee itself from working.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace mvee {

inline constexpr int kStatusSameOutcome = 0;
inline constexpr int kStatusOtherOutcome = 1;
inline constexpr int kStatusAlarm = 123;
inline constexpr int kStatusFailure = 125;
inline constexpr int kStatusCannotExecute = 126;
inline constexpr int kStatusNotFound = 127;

struct Failure : std::runtime_error {
    explicit Failure(const std::string& message, int status = kStatusFailure)
        : std::runtime_error(message), status(status) {}

    int status;
};

// For a C library function that returns -1 and sets errno.
template <typename T>
T checked(T result, const char* what) {
    if (result == T(-1)) throw std::system_error(errno, std::generic_category(), what);
    return result;
}

}  // namespace mvee
