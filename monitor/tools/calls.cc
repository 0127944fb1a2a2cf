// The reference of supported calls, from the table.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "monitor/syscalls/table.h"
#include "monitor/tools/tools.h"

namespace mvee::tools {

int list_calls() {
    using namespace syscalls;
    constexpr std::array kClasses{"own", "input", "effect"};
    constexpr std::array kKinds{"", "int", "long", "descriptor", "process", "mode", "string", "in", "out", "in-out"};
    std::vector<std::string> lines;
    for (const Row& row : all_rows()) {
        if (row.number >= kStart) continue;
        std::vector<const char*> arguments;
        for (const Argument& argument : row.arguments) {
            if (argument.kind != Kind::Unused) arguments.push_back(kKinds.at(static_cast<size_t>(argument.kind)));
        }
        lines.push_back(fmt::format("{:<31} {:<7} {}", row.name.c_str(), kClasses.at(static_cast<size_t>(row.type)),
                                    fmt::join(arguments, ", ")));
    }
    std::ranges::sort(lines);
    fmt::print("{:<31} {:<7} {}\n{}\n", "CALL", "CLASS", "COMPARED ARGUMENTS", fmt::join(lines, "\n"));
    return 0;
}

}  // namespace mvee::tools
