#pragma once

#include <array>
#include <string_view>

namespace mvee::corpus {

// How a run ended. If several apply, the first counts.
enum class Verdict { Effect, Alarm, Timeout, Crash, Failed, Clean };

inline constexpr std::array<std::string_view, 6> kVerdictNames{"effect", "alarm",  "timeout",
                                                               "crash",  "failed", "clean"};

constexpr std::string_view name_of(Verdict verdict) { return kVerdictNames.at(static_cast<size_t>(verdict)); }

}  // namespace mvee::corpus
