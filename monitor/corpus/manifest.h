// The manifest format, which docs/corpus.md describes.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "monitor/base/clock.h"
#include "monitor/corpus/verdict.h"

namespace mvee::corpus {

inline constexpr size_t kMaxManifestSize = 64 << 10;
inline constexpr int64_t kMaxInputSize = 64 << 20;
inline constexpr int64_t kMaxSeconds = 86400;

inline constexpr std::string_view kPortPlaceholder = "{port}";
inline constexpr std::string_view kFilePlaceholder = "{file}";
inline constexpr std::string_view kFolderPlaceholder = "{folder}";

struct ManifestError : std::runtime_error {
    ManifestError(unsigned line, const std::string& message) : std::runtime_error(message), line(line) {}

    unsigned line;
};

struct FileContents {
    std::string path;
};

// The low bytes of a symbol's address in one variant, or of its distance from another symbol.
struct Address {
    std::string symbol;
    std::string minus;
    size_t size = 0;
};

struct Piece {
    std::variant<std::string, FileContents, Address> source;
    size_t times = 1;
    unsigned line = 0;
};

using Bytes = std::vector<Piece>;

struct Step {
    bool is_send = false;
    Bytes bytes;
};

struct Case {
    std::string name;
    unsigned line = 1;
    std::string program;
    unsigned program_line = 1;
    std::vector<std::string> arguments;
    std::vector<std::string> options;
    Bytes standard_input;
    std::optional<Bytes> file;
    std::vector<Step> conversation;
    Bytes marker;
    Bytes output;
    int status = 0;
    std::optional<Duration> time_limit;
    std::vector<Verdict> expected;
    std::vector<Verdict> expected_natively;
};

// Looks at nothing but the text. Throws ManifestError.
std::vector<Case> parse_manifest(std::string_view text);

}  // namespace mvee::corpus
