#include "policy/policy.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/syscalls/table.h"

namespace mvee::policy {
namespace {

constexpr int64_t kVersion = 1;
constexpr size_t kMaxSize = kMiB;
constexpr size_t kMaxLineLength = 4 * kKiB;
constexpr double kShortestStall = 0.5, kLongestStall = 86400;
constexpr std::string_view kEverything = "**";

constexpr std::string_view kDefaultText =
#include "default_policy.inc"
    ;

bool matches(const std::string& pattern, const std::string& path) {
    return pattern == kEverything || fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME) == 0;
}

// Calls that a variant makes by itself, or that no program can do without.
bool is_deniable(const syscalls::Row& row) {
    constexpr std::array kEssential{SYS_clock_gettime, SYS_gettimeofday, SYS_time,        SYS_exit,
                                    SYS_exit_group,    SYS_rt_sigreturn, SYS_rt_sigaction};
    return row.type != syscalls::Class::Own && std::ranges::find(kEssential, row.number) == kEssential.end();
}

class Reader {
public:
    Reader(Policy& policy, std::string name) : policy_(policy), name_(std::move(name)) {}

    void read(std::string_view text) {
        check_size(text);
        toml::table root;
        try {
            root = toml::parse(text);
        } catch (const toml::parse_error& error) {
            reject(error.source().begin.line, error.description());
        }
        expect_keys(root, {"version", "stall_limit_seconds", "exec", "calls", "remedies", "mask_addresses"});
        if (const toml::node* version = root.get("version");
            version != nullptr && version->value_exact<int64_t>() != kVersion) {
            reject(*version, fmt::format("this mvee reads policies of version {}", kVersion));
        }
        if (const toml::node* limit = root.get("stall_limit_seconds")) read_stall_limit(*limit);
        if (const toml::node* allowed = only_key(root, "exec", "allow")) {
            policy_.allowed_programs.clear();
            for (const toml::node& pattern : list(*allowed))
                policy_.allowed_programs.push_back(path_pattern(pattern, true));
        }
        if (const toml::node* denied = only_key(root, "calls", "deny")) {
            for (const toml::node& call : list(*denied)) deny(call);
        }
        if (const toml::node* options = only_key(root, "remedies", "jemalloc_options"))
            policy_.jemalloc_options = string(*options);
        if (const toml::node* masks = root.get("mask_addresses")) {
            for (const toml::node& mask : list(*masks)) read_mask(mask);
        }
    }

private:
    [[noreturn]] void reject(size_t line, std::string_view why) const {
        throw Failure(fmt::format("{}:{}: {}", name_, line, why));
    }
    [[noreturn]] void reject(const toml::node& node, std::string_view why) const {
        reject(node.source().begin.line, why);
    }

    // The parser recurses once for each part of a dotted key.
    void check_size(std::string_view text) const {
        if (text.size() > kMaxSize) reject(1, "a policy may have 1 MiB at most");
        for (size_t line = 1; !text.empty(); ++line) {
            const size_t length = std::min(text.find('\n'), text.size());
            if (length > kMaxLineLength) reject(line, "a line may have 4096 bytes at most");
            text.remove_prefix(std::min(length + 1, text.size()));
        }
    }

    const toml::table& expect_keys(const toml::node& node, std::initializer_list<std::string_view> known) const {
        if (!node.is_table()) reject(node, fmt::format("expected a table with the keys: {}", fmt::join(known, ", ")));
        for (const auto& [key, value] : *node.as_table()) {
            if (std::ranges::find(known, key.str()) != known.end()) continue;
            reject(key.source().begin.line,
                   fmt::format("unknown key '{}'; known here: {}", key.str(), fmt::join(known, ", ")));
        }
        return *node.as_table();
    }

    const toml::node* only_key(const toml::table& root, std::string_view table, std::string_view key) const {
        const toml::node* node = root.get(table);
        return node == nullptr ? nullptr : expect_keys(*node, {key}).get(key);
    }

    const toml::array& list(const toml::node& node) const {
        if (!node.is_array()) reject(node, "expected a list");
        return *node.as_array();
    }

    std::string string(const toml::node& node) const {
        if (!node.is_string() || node.as_string()->get().find('\0') != std::string::npos)
            reject(node, "expected a string");
        return node.as_string()->get();
    }

    std::string path_pattern(const toml::node& node, bool may_match_everything) const {
        std::string pattern = string(node);
        if (pattern == kEverything && may_match_everything) return pattern;
        if (!pattern.starts_with('/')) reject(node, fmt::format("'{}' is not an absolute path", pattern));
        if (pattern.find(kEverything) != std::string::npos) reject(node, "a path cannot have ** in it");
        // Programs and files are known by their real paths.
        std::error_code error;
        const std::filesystem::path real = std::filesystem::weakly_canonical(pattern, error);
        return error ? pattern : real.native();
    }

    void read_stall_limit(const toml::node& node) {
        const double seconds = node.is_number() ? node.value_or(0.0) : 0.0;
        if (std::isnan(seconds) || seconds < kShortestStall || seconds > kLongestStall) {
            reject(node, fmt::format("expected a number of seconds from {} to {}", kShortestStall, kLongestStall));
        }
        policy_.stall_limit =
            std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
    }

    void deny(const toml::node& node) {
        std::string name = string(node);
        if (name == "execve") name = "execveat";
        if (name == "fork" || name == "vfork")
            reject(node, "fork and vfork travel as 'clone', which also starts threads");
        const std::span rows = syscalls::all_rows();
        const auto row = std::ranges::find_if(rows, [&](const syscalls::Row& other) {
            const std::string_view full_name = other.name.c_str();
            return other.number < syscalls::kStart && full_name.substr(0, full_name.find(' ')) == name;
        });
        if (row == rows.end()) reject(node, fmt::format("'{}' is not among the calls that `mvee calls` lists", name));
        if (!is_deniable(*row)) reject(node, fmt::format("'{}' cannot be denied", name));
        policy_.denied_calls.set(row->number);
    }

    void read_mask(const toml::node& node) {
        const toml::table& rule = expect_keys(node, {"program", "file"});
        if (rule.size() != 2) reject(node, "a rule needs both 'program' and 'file'");
        policy_.address_masks.push_back(
            {path_pattern(*rule.get("program"), false), path_pattern(*rule.get("file"), false)});
    }

    Policy& policy_;
    std::string name_;
};

}  // namespace

bool Policy::allows_program(const std::string& path) const {
    return std::ranges::any_of(allowed_programs, [&](const std::string& pattern) { return matches(pattern, path); });
}

bool Policy::masks_addresses_of(const std::string& program) const {
    return std::ranges::any_of(address_masks, [&](const AddressMask& mask) { return matches(mask.program, program); });
}

bool Policy::masks_addresses(const std::string& program, const std::string& file) const {
    return std::ranges::any_of(address_masks, [&](const AddressMask& mask) {
        return matches(mask.program, program) && matches(mask.file, file);
    });
}

Policy default_policy() {
    Policy policy;
    Reader(policy, "default policy").read(kDefaultText);
    return policy;
}

Policy parse_policy(std::string_view text, const std::string& name) {
    Policy policy = default_policy();
    Reader(policy, name).read(text);
    return policy;
}

Policy load_policy(const std::string& name) {
    std::error_code ignored;
    const std::filesystem::path shipped = installed("share/mvee/policies") / (name + ".toml");
    const bool is_shipped = name.find('/') == std::string::npos && !std::filesystem::is_regular_file(name, ignored) &&
                            std::filesystem::exists(shipped, ignored);
    std::ifstream file(is_shipped ? shipped.native() : name, std::ios::binary);
    std::string text(kMaxSize + 1, '\0');
    if (!file || file.read(text.data(), std::ssize(text)).bad()) {
        throw Failure(fmt::format("cannot read the policy {}: {}", name, std::strerror(errno)));
    }
    text.resize(file.gcount());
    return parse_policy(text, name);
}

}  // namespace mvee::policy
