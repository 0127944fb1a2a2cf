#pragma once

#include <functional>

#include "monitor/corpus/result.h"
#include "monitor/corpus/run_case.h"

namespace mvee::corpus {

// The files themselves, and the manifests and recordings anywhere below the folders, in the order of their names.
std::vector<std::filesystem::path> find_entries(const std::vector<std::string>& paths);

// Hands over a result for each case as soon as it is known. Whatever is wrong with the entry is a result too.
void run_entry(const std::filesystem::path& entry, const RunSettings& settings,
               const std::function<void(Result)>& take);

}  // namespace mvee::corpus
