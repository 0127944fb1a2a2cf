#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "monitor/base/clock.h"

namespace mvee::corpus {

// One row of the table. Its text is as it came, and is escaped where it is shown.
struct Result {
    enum class Kind { AsExpected, Differs, Invalid, Skipped };

    std::string file = {};
    std::string case_name = {};
    Kind kind = Kind::Invalid;
    std::string expected = {};
    std::string verdict = {};
    std::string detail = {};
    std::string last_errors = {};
    Duration time = {};
};

inline size_t count(const std::vector<Result>& results, Result::Kind kind) {
    return std::ranges::count(results, kind, &Result::kind);
}

}  // namespace mvee::corpus
