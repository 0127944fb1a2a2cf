#include "monitor/corpus/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "monitor/base/toml.h"

namespace mvee::corpus {
namespace {

constexpr int64_t kFormatVersion = 1;

unsigned line_of(const toml::node& node) { return std::max(node.source().begin.line, 1U); }

[[noreturn]] void reject(const toml::node& node, const std::string& message) {
    throw ManifestError(line_of(node), message);
}

[[noreturn]] void reject_key(const toml::key& key) {
    throw ManifestError(key.source().begin.line, fmt::format("unknown key '{}'", key.str()));
}

const std::string& read_text(const toml::node& node) {
    if (!node.is_string()) reject(node, "expected a string");
    return node.as_string()->get();
}

// Text that the kernel will take as a C string.
std::string read_word(const toml::node& node) {
    const std::string& word = read_text(node);
    if (word.find('\0') != std::string::npos) reject(node, "a NUL character is not allowed here");
    return word;
}

std::string read_name(const toml::node& node) {
    if (read_text(node).empty()) reject(node, "expected a string that is not empty");
    return read_word(node);
}

int64_t read_integer(const toml::node& node, int64_t least, int64_t most) {
    const auto* number = node.as_integer();
    if (number == nullptr || number->get() < least || number->get() > most) {
        reject(node, fmt::format("expected a whole number from {} to {}", least, most));
    }
    return number->get();
}

Duration read_seconds(const toml::node& node) {
    const double seconds = node.value_or(0.0);
    const bool is_in_range = seconds > 0 && seconds <= kMaxSeconds;
    if (!is_in_range) reject(node, fmt::format("expected seconds, above 0 and at most {}", kMaxSeconds));
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

template <typename Reader>
auto read_list(const toml::node& node, Reader read_element) {
    if (!node.is_array()) reject(node, "expected a list");
    std::vector<decltype(read_element(node))> list;
    for (const toml::node& element : *node.as_array()) list.push_back(read_element(element));
    return list;
}

template <typename Reader>
auto read_one_or_list(const toml::node& node, Reader read_element) {
    return node.is_array() ? read_list(node, read_element) : std::vector{read_element(node)};
}

Verdict read_verdict(const toml::node& node) {
    const auto found = std::ranges::find(kVerdictNames, read_text(node));
    if (found == kVerdictNames.end()) {
        reject(node,
               fmt::format("unknown verdict '{}'; use one of: {}", read_text(node), fmt::join(kVerdictNames, ", ")));
    }
    return static_cast<Verdict>(found - kVerdictNames.begin());
}

std::string read_hex(const toml::node& node) {
    std::string digits = read_text(node), bytes;
    std::erase_if(digits, [](unsigned char character) { return std::isspace(character); });
    for (size_t at = 0; at < digits.size(); at += 2) {
        const char* const pair = &digits[at];
        uint8_t byte = 0;
        if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) reject(node, "expected pairs of hex digits");
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

Piece read_piece(const toml::node& node) {
    Piece piece{.source = {}, .line = line_of(node)};
    if (node.is_string()) {
        piece.source = read_text(node);
        return piece;
    }
    if (!node.is_table()) reject(node, "expected a string, or a table such as { hex = '00ff' }");
    const toml::table& table = *node.as_table();
    Address address{.symbol = {}, .minus = {}, .size = sizeof(uint64_t)};
    for (const auto& [key, value] : table) {
        if (key == "text") {
            piece.source = read_text(value);
        } else if (key == "hex") {
            piece.source = read_hex(value);
        } else if (key == "path") {
            piece.source = FileContents{read_name(value)};
        } else if (key == "address") {
            address.symbol = read_name(value);
        } else if (key == "minus") {
            address.minus = read_name(value);
        } else if (key == "bytes") {
            address.size = read_integer(value, 1, sizeof(uint64_t));
        } else if (key == "times") {
            piece.times = read_integer(value, 1, kMaxInputSize);
        } else {
            reject_key(key);
        }
    }
    if (table.contains("text") + table.contains("hex") + table.contains("path") + table.contains("address") != 1) {
        reject(node, "give exactly one of 'text', 'hex', 'path' and 'address'");
    }
    if (table.contains("address")) {
        piece.source = address;
    } else if (table.contains("minus") || table.contains("bytes")) {
        reject(node, "'minus' and 'bytes' need 'address'");
    }
    return piece;
}

Bytes read_bytes(const toml::node& node) { return read_one_or_list(node, read_piece); }

Bytes read_file_input(const toml::node& node) {
    Bytes bytes = read_bytes(node);
    if (std::ranges::any_of(bytes, [](const Piece& piece) { return std::holds_alternative<Address>(piece.source); })) {
        reject(node, "'file' is written before the program starts, so it cannot hold an address");
    }
    return bytes;
}

Step read_step(const toml::node& node) {
    if (!node.is_table() || node.as_table()->size() != 1) reject(node, "a step is { send = ... } or { receive = ... }");
    const auto first = node.as_table()->begin();
    if (first->first != "send" && first->first != "receive") reject_key(first->first);
    return {first->first == "send", read_bytes(first->second)};
}

void read_setting(Case& test, const toml::key& key, const toml::node& value) {
    if (key == "program") {
        test.program = read_name(value);
        test.program_line = line_of(value);
    } else if (key == "arguments") {
        test.arguments = read_list(value, read_word);
    } else if (key == "options") {
        test.options = read_list(value, read_word);
    } else if (key == "stdin") {
        test.standard_input = read_bytes(value);
    } else if (key == "file") {
        test.file = read_file_input(value);
    } else if (key == "conversation") {
        test.conversation = read_list(value, read_step);
    } else if (key == "marker") {
        test.marker = read_bytes(value);
    } else if (key == "output") {
        test.output = read_bytes(value);
    } else if (key == "status") {
        test.status = static_cast<int>(read_integer(value, 0, 255));
    } else if (key == "time_limit") {
        test.time_limit = read_seconds(value);
    } else if (key == "expect") {
        test.expected = read_one_or_list(value, read_verdict);
    } else if (key == "native") {
        test.expected_natively = read_one_or_list(value, read_verdict);
    } else {
        reject_key(key);
    }
}

void check_case(const Case& test) {
    const auto require = [&](bool holds, const char* message) {
        if (!holds) throw ManifestError(test.line, message);
    };
    const auto mentions = [&](std::string_view placeholder) {
        return std::ranges::any_of(test.arguments,
                                   [&](const std::string& word) { return word.find(placeholder) != word.npos; });
    };
    const bool expects_effect = std::ranges::count(test.expected, Verdict::Effect) +
                                std::ranges::count(test.expected_natively, Verdict::Effect);
    require(!test.program.empty(), "'program' is missing");
    require(!test.expected.empty(), "'expect' is missing");
    require(!expects_effect || !test.marker.empty(), "the verdict 'effect' needs a 'marker'");
    require(test.file.has_value() == mentions(kFilePlaceholder), "'file' and {file} in 'arguments' need each other");
    require(test.conversation.empty() != mentions(kPortPlaceholder),
            "'conversation' and {port} in 'arguments' need each other");
}

Case read_case(const toml::node& node, Case test) {
    if (!node.is_table() || !node.as_table()->contains("name")) reject(node, "a case is a table with a 'name'");
    test.line = line_of(node);
    for (const auto& [key, value] : *node.as_table()) {
        if (key == "name") {
            test.name = read_name(value);
        } else {
            read_setting(test, key, value);
        }
    }
    return test;
}

toml::table read_toml(std::string_view text) try { return toml::parse(text); } catch (const toml::parse_error& error) {
    throw ManifestError(std::max(error.source().begin.line, 1U), std::string(error.description()));
}

}  // namespace

std::vector<Case> parse_manifest(std::string_view text) {
    if (text.size() > kMaxManifestSize) throw ManifestError(1, "larger than 64 KiB; move inputs into files");
    const toml::table root = read_toml(text);
    const toml::node* version = root.get("version");
    if (version == nullptr) throw ManifestError(1, fmt::format("'version = {}' is missing", kFormatVersion));
    if (version->value_exact<int64_t>() != kFormatVersion) {
        reject(*version, fmt::format("unknown format version; this mvee reads version {}", kFormatVersion));
    }

    Case shared;
    for (const auto& [key, value] : root) {
        if (key != "version" && key != "case") read_setting(shared, key, value);
    }
    std::vector<Case> cases{shared};
    if (const toml::node* list = root.get("case")) {
        cases = read_list(*list, [&](const toml::node& node) { return read_case(node, shared); });
        if (cases.empty()) reject(*list, "the list of cases is empty");
    }
    std::set<std::string> names;
    for (const Case& test : cases) {
        if (!names.insert(test.name).second) throw ManifestError(test.line, "another case has the same name");
        check_case(test);
    }
    return cases;
}

}  // namespace mvee::corpus
