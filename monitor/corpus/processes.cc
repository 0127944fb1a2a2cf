#include "monitor/corpus/processes.h"

#include <cstdlib>
#include <map>
#include <sstream>

#include "monitor/base/files.h"

namespace mvee::corpus {
namespace {

// Not every kernel has the `children` file, so this asks each process for its parent.
std::map<pid_t, std::vector<pid_t>> read_children() {
    std::map<pid_t, std::vector<pid_t>> children;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        const auto process = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
        if (process <= 0) continue;
        const std::string status = read_file(entry.path() / "stat");
        std::istringstream after_name(status.substr(status.rfind(')') + 1));
        char state = 0;
        pid_t parent = 0;
        if (after_name >> state >> parent) children[parent].push_back(process);
    }
    return children;
}

}  // namespace

std::vector<pid_t> children_of(pid_t parent) { return read_children()[parent]; }

std::vector<pid_t> descendants_of(pid_t ancestor) {
    auto children = read_children();
    std::vector<pid_t> family = children[ancestor];
    for (size_t next = 0; next < family.size(); ++next) {
        const std::vector<pid_t>& more = children[family[next]];
        family.insert(family.end(), more.begin(), more.end());
    }
    return family;
}

}  // namespace mvee::corpus
