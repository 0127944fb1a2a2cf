// What mvee needs of its host. `mvee doctor` shows all of it, and `mvee run` what is missing when it cannot start.
#pragma once

#include <string>
#include <vector>

namespace mvee {

struct Requirement {
    std::string name;
    bool is_met;
    std::string remedy;
};

// Tries each thing in a child process.
std::vector<Requirement> try_requirements();

// A line for each requirement that is not met.
std::string advise_on_host();

}  // namespace mvee
