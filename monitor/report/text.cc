#include "monitor/report/text.h"

#include <fmt/format.h>
#include <unistd.h>

namespace mvee::report {

std::string escape(std::string_view text) {
    const std::string quoted = fmt::format("{:?}", text);
    return quoted.substr(1, quoted.size() - 2);
}

void say(std::string_view lines) {
    std::string text;
    while (!lines.empty()) {
        const std::string_view line = lines.substr(0, lines.find('\n'));
        text += fmt::format("mvee: {}\n", line);
        lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    }
    // There is nobody else to tell if this fails.
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace mvee::report
