#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace mvee::corpus {

// Where a program's symbols lie in a native run, or in the first variant of a monitored one.
class Layout {
public:
    explicit Layout(const std::filesystem::path& program);

    // Whether some descendant of the process has loaded the program by now. Addresses are right from then on.
    bool locate(pid_t ancestor);

    std::optional<uint64_t> address_of(const std::string& symbol) const;

private:
    std::filesystem::path program_;
    std::map<std::string, uint64_t> symbols_;
    uint64_t code_offset_ = 0, code_address_ = 0, load_bias_ = 0;
};

}  // namespace mvee::corpus
