#include <CLI/CLI.hpp>
#include <cstring>

#include "monitor/base/failure.h"
#include "monitor/cli/commands.h"
#include "monitor/report/text.h"

namespace mvee::cli {
namespace {

// Commands that are programs of their own, so that `mvee run` starts without their libraries.
struct Delegate {
    const char* name;
    const char* path;
    const char* description;
};
constexpr const char* kTools = "lib/mvee/mvee-tools";
constexpr std::array kDelegates{
    Delegate{"status", kTools, "List your running monitors"},
    Delegate{"check", kTools, "Validate policy files"},
    Delegate{"doctor", kTools, "Check that this host allows what mvee needs"},
    Delegate{"calls", kTools, "List the supported system calls"},
    Delegate{"diversify", "bin/mvee-diversify", "Make fresh variants of a program built with mvee-cc"},
    Delegate{"inspect", "bin/mvee-inspect", "Show which protections a program would get"},
    Delegate{"cluster", "lib/mvee/mvee-cluster", "Run a replicated service"},
};

int run_command_line(int count, char** arguments) {
    for (const Delegate& delegate : kDelegates) {
        if (count > 1 && std::strcmp(arguments[1], delegate.name) == 0)
            hand_over(delegate.path, delegate.path == kTools ? arguments : arguments + 1);
    }
    // What follows "--" is the program's, whatever it looks like.
    char** const separator =
        std::find_if(arguments, arguments + count, [](const char* word) { return std::strcmp(word, "--") == 0; });
    const std::vector<std::string> program(std::min(separator + 1, arguments + count), arguments + count);

    CLI::App app("Runs differently laid out copies of a program in lockstep, and stops them when they differ.", "mvee");
    app.set_version_flag("--version", "mvee " MVEE_VERSION);
    app.require_subcommand(1);
    add_run_commands(app, program);
    add_replay_command(app, arguments);
    for (const Delegate& delegate : kDelegates) app.add_subcommand(delegate.name, delegate.description);
    try {
        app.parse(static_cast<int>(separator - arguments), arguments);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        throw Failure(std::string(error.what()) + "; see mvee --help");
    }
    return 0;
}

}  // namespace
}  // namespace mvee::cli

int main(int count, char** arguments) try {
    return mvee::cli::run_command_line(count, arguments);
} catch (const std::exception& error) {
    return mvee::report::say_failure(error);
}
