#pragma once

#include <filesystem>

#include "monitor/corpus/manifest.h"

namespace mvee::corpus {

struct RunSettings {
    bool is_native = false;
    Duration time_limit{};
};

struct Outcome {
    Verdict verdict = Verdict::Clean;
    std::string detail;
    std::string last_errors;
};

// `folder` holds the manifest, and is absolute. Throws if the case cannot be run, which is no verdict.
Outcome run_case(const Case& test, const std::filesystem::path& folder, const RunSettings& settings);

}  // namespace mvee::corpus
