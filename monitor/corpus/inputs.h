#pragma once

#include "monitor/corpus/layout.h"
#include "monitor/corpus/manifest.h"

namespace mvee::corpus {

// Throws Failure, with the reason, for anything but a regular file that can be read.
std::string read_regular_file(const std::filesystem::path& path, size_t most);

bool uses_addresses(const Case& test);

// Puts the pieces together. Paths start from `folder`. Throws ManifestError.
std::string assemble(const Bytes& bytes, const std::filesystem::path& folder, const Layout& layout);

}  // namespace mvee::corpus
