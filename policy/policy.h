// What a program may do under the monitor. No rule makes the monitor compare less.
#pragma once

#include <bitset>
#include <chrono>
#include <string>
#include <vector>

#include "monitor/syscalls/row.h"

namespace mvee::policy {

// Addresses that `program` writes as text to `file` are replaced with x's, in all variants, before they are compared.
struct AddressMask {
    std::string program, file;
};

struct Policy {
    std::chrono::nanoseconds stall_limit{};
    std::vector<std::string> allowed_programs;
    std::bitset<syscalls::kCallCount> denied_calls;
    std::vector<AddressMask> address_masks;
    std::string jemalloc_options;

    bool allows_program(const std::string& path) const;
    bool masks_addresses_of(const std::string& program) const;
    bool masks_addresses(const std::string& program, const std::string& file) const;
};

Policy default_policy();

// These throw Failure, with a message that begins `name:line:`.
Policy parse_policy(std::string_view text, const std::string& name);
// `name` is a file, or one of the policies that come with mvee.
Policy load_policy(const std::string& name);

}  // namespace mvee::policy
