#include "monitor/report/text.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "monitor/base/descriptor.h"
#include "monitor/base/failure.h"

namespace mvee::report {

std::string escape(std::string_view text) {
    const std::string quoted = fmt::format("{:?}", text);
    return quoted.substr(1, quoted.size() - 2);
}

int say_failure(const std::exception& error) {
    say(escape(error.what()));
    const auto* failure = dynamic_cast<const Failure*>(&error);
    return failure != nullptr ? failure->status : kStatusFailure;
}

bool release_pipes() {
    const Descriptor nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
    bool is_pipe = false;
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        struct stat status{};
        is_pipe = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
        if (is_pipe) dup2(nowhere.get(), fd);
    }
    return is_pipe;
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
