#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>
#include <fstream>

#include "monitor/base/failure.h"
#include "monitor/corpus/entries.h"
#include "monitor/corpus/junit.h"
#include "monitor/corpus/table.h"
#include "monitor/report/text.h"

namespace mvee::corpus {
namespace {

int replay(const std::vector<std::string>& paths, const RunSettings& settings, const std::string& junit_path) {
    const std::vector<std::filesystem::path> entries = find_entries(paths);
    std::ofstream junit;
    const auto check_junit = [&] {
        if (!junit.flush()) throw Failure("cannot write " + junit_path + ": " + std::strerror(errno));
    };
    if (!junit_path.empty()) {
        // As in `--junit *.toml`, where the name of the report was forgotten.
        if (junit_path.ends_with(".toml") || junit_path.ends_with(".rec")) {
            throw Failure("--junit would overwrite an entry: " + junit_path);
        }
        junit.open(junit_path);
        check_junit();
    }

    std::vector<Result> results;
    print_heading();
    for (const std::filesystem::path& entry : entries) {
        run_entry(entry, settings, [&](Result result) { print_row(results.emplace_back(std::move(result))); });
    }
    print_totals(results);
    if (junit.is_open()) {
        write_junit(results, junit);
        check_junit();
    }
    if (count(results, Result::Kind::Invalid) != 0) return kStatusFailure;
    return count(results, Result::Kind::Differs) != 0 ? 1 : 0;
}

int run_command_line(int count, char** arguments) {
    std::vector<std::string> paths;
    std::string junit_path;
    bool is_native = false;
    int64_t seconds = 60;
    CLI::App app("Runs a corpus of recordings and manifests, and checks each verdict.", "mvee replay");
    app.add_option("entries", paths, "Recordings, manifests (*.toml), and folders of both")->required();
    app.add_option("--junit", junit_path, "Write the results as JUnit XML")->type_name("FILE");
    app.add_flag("--native", is_native, "Run manifests without the monitor, and check their `native` verdicts");
    app.add_option("--time-limit", seconds, "Seconds for each entry that sets no limit of its own")
        ->check(CLI::Range(int64_t{1}, kMaxSeconds))
        ->capture_default_str();
    try {
        app.parse(count, arguments);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        throw Failure(std::string(error.what()) + "; see mvee replay --help");
    }
    // A program under test may end without reading its input.
    signal(SIGPIPE, SIG_IGN);
    return replay(paths, {is_native, std::chrono::seconds(seconds)}, junit_path);
}

}  // namespace
}  // namespace mvee::corpus

int main(int count, char** arguments) try {
    return mvee::corpus::run_command_line(count, arguments);
} catch (const std::exception& error) {
    mvee::report::say(mvee::report::escape(error.what()));
    return mvee::kStatusFailure;
}
