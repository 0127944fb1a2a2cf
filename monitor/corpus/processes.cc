#include "monitor/corpus/processes.h"

#include <cstdlib>
#include <sstream>

#include "monitor/base/files.h"

namespace mvee::corpus {

// Not every kernel has the `children` file, so this asks each process for its parent.
std::vector<pid_t> children_of(pid_t parent) {
    std::vector<pid_t> children;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        const auto process = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
        if (process <= 0) continue;
        const std::string status = read_file(entry.path() / "stat");
        std::istringstream after_name(status.substr(status.rfind(')') + 1));
        char state = 0;
        pid_t found = 0;
        if (after_name >> state >> found && found == parent) children.push_back(process);
    }
    return children;
}

std::vector<pid_t> descendants_of(pid_t ancestor) {
    std::vector<pid_t> family = children_of(ancestor);
    for (size_t next = 0; next < family.size(); ++next) {
        const std::vector<pid_t> children = children_of(family[next]);
        family.insert(family.end(), children.begin(), children.end());
    }
    return family;
}

}  // namespace mvee::corpus
