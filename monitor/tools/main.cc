// `mvee` hands these commands over, with the command as the first argument.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "monitor/base/failure.h"
#include "monitor/report/text.h"
#include "monitor/tools/tools.h"
#include "policy/policy.h"

int main(int count, char** arguments) try {
    using namespace mvee::tools;
    CLI::App app("", "mvee");
    app.require_subcommand(1);
    int status = 0;

    bool wants_json = false, wants_prometheus = false;
    CLI::App& monitors = *app.add_subcommand("status", "List your running monitors");
    monitors.add_flag("--prometheus", wants_prometheus, "Print Prometheus's text format")
        ->excludes(monitors.add_flag("--json", wants_json, "Print JSON"));
    monitors.callback([&] {
        status = print_status(wants_json         ? StatusFormat::Json
                              : wants_prometheus ? StatusFormat::Prometheus
                                                 : StatusFormat::Table);
    });

    std::vector<std::string> policies;
    CLI::App& check = *app.add_subcommand("check", "Validate policy files");
    check.add_option("policies", policies)->type_name("FILE")->required();
    check.callback([&] {
        for (const std::string& name : policies) {
            mvee::policy::load_policy(name);
            fmt::print("{}: valid\n", mvee::report::escape(name));
        }
    });

    app.add_subcommand("doctor", "Check that this host allows what mvee needs")->callback([&] {
        status = examine_host();
    });
    app.add_subcommand("calls", "List the supported system calls")->callback([&] { status = list_calls(); });
    try {
        app.parse(count, arguments);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    }
    return status;
} catch (const std::exception& error) {
    return mvee::report::say_failure(error);
}
