#include "monitor/corpus/run_case.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>

#include <cstring>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/corpus/exchange.h"
#include "monitor/corpus/inputs.h"

namespace mvee::corpus {
namespace {

namespace fs = std::filesystem;
using Placeholders = std::map<std::string_view, std::string>;

fs::path find_program(const Case& test, const fs::path& folder) {
    const auto can_run = [](const fs::path& path) { return access(path.c_str(), X_OK) == 0 && is_regular_file(path); };
    if (test.program.find('/') != std::string::npos) {
        if (can_run(folder / test.program)) return folder / test.program;
        throw ManifestError(test.program_line, fmt::format("'{}' is not an executable file", test.program));
    }
    const char* variable = std::getenv("PATH");
    std::istringstream places(variable != nullptr ? variable : "/usr/bin:/bin");
    for (std::string place; std::getline(places, place, ':');) {
        if (can_run(fs::path(place) / test.program)) return absolute(fs::path(place) / test.program);
    }
    throw ManifestError(test.program_line, fmt::format("'{}' is not in PATH", test.program));
}

// In one pass, so that a path which looks like a placeholder stays as it is.
std::string fill_in(std::string_view word, const Placeholders& placeholders) {
    std::string filled;
    while (!word.empty()) {
        const auto found =
            std::ranges::find_if(placeholders, [&](const auto& entry) { return word.starts_with(entry.first); });
        const bool is_placeholder = found != placeholders.end();
        filled += is_placeholder ? std::string_view(found->second) : word.substr(0, 1);
        word.remove_prefix(is_placeholder ? found->first.size() : 1);
    }
    return filled;
}

Script make_script(const Case& test, const fs::path& folder, const Layout& layout, in_port_t port) {
    Script script{.standard_input = assemble(test.standard_input, folder, layout),
                  .conversation = {},
                  .port = port,
                  .marker = assemble(test.marker, folder, layout),
                  .output = assemble(test.output, folder, layout)};
    for (const Step& step : test.conversation) {
        script.conversation.push_back({step.is_send, assemble(step.bytes, folder, layout)});
    }
    return script;
}

void wait_until_loaded(Layout& layout, const Job& job, Duration deadline) {
    pollfd end{job.end_notice(), POLLIN, 0};
    while (!layout.locate(job.keeper())) {
        if (poll(&end, 1, 5) != 0 || read_clock() > deadline) {
            throw Failure("cannot see where the program is loaded, which 'address' needs");
        }
    }
}

// The report tells an alarm from a program that exits with 123, and also has those in its child processes.
std::optional<std::string> find_alarm(const fs::path& report) {
    std::ifstream lines(report);
    for (std::string line; std::getline(lines, line);) {
        const auto event = nlohmann::json::parse(line, nullptr, false);
        if (!event.is_object()) continue;
        if (event.value("event", "") == "failure") throw Failure("mvee failed: " + event.value("message", ""));
        if (event.value("event", "") != "alarm") continue;
        return event.value("cause", "") + (event.contains("call") ? " at " + event.value("call", "") : "");
    }
    return std::nullopt;
}

void check_that_it_started(const Observation& seen) {
    if (!seen.wait_status || !WIFEXITED(*seen.wait_status)) return;
    const int status = WEXITSTATUS(*seen.wait_status);
    if (status < kStatusFailure || status > kStatusNotFound || !seen.last_errors.starts_with("mvee: ")) return;
    throw Failure(seen.last_errors.substr(0, seen.last_errors.find('\n')));
}

std::pair<Verdict, std::string> judge(const Case& test, const Observation& seen,
                                      const std::optional<std::string>& alarm) {
    if (seen.saw_marker)
        return {Verdict::Effect, alarm ? "the marker came out before the alarm" : "the marker came out"};
    if (alarm) return {Verdict::Alarm, *alarm};
    const bool is_unfinished = seen.turns_done < test.conversation.size();
    const std::string place = is_unfinished ? fmt::format("at step {} of the conversation", seen.turns_done + 1) : "";
    if (!seen.wait_status) return {Verdict::Timeout, place};

    const int status = *seen.wait_status;
    const bool has_stopped_as_asked = seen.was_asked_to_stop && WTERMSIG(status) == SIGTERM;
    if (WIFSIGNALED(status) && !has_stopped_as_asked) {
        return {Verdict::Crash, strsignal(WTERMSIG(status))};
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) != test.status) {
        return {Verdict::Failed, fmt::format("status {}, not {}", WEXITSTATUS(status), test.status)};
    }
    if (is_unfinished) return {Verdict::Failed, "ended " + place};
    if (!seen.saw_output) return {Verdict::Failed, "the expected output did not come"};
    return {Verdict::Clean, ""};
}

}  // namespace

Outcome run_case(const Case& test, const fs::path& folder, const RunSettings& settings) {
    const fs::path program = find_program(test, folder);
    const Scratch scratch;
    const fs::path report = scratch.path() / ".mvee-report", file = scratch.path() / "input";
    const in_port_t port = test.conversation.empty() ? 0 : free_port();
    Layout layout(program);
    // A missing file or symbol is found here, before anything runs.
    Script script = make_script(test, folder, layout, port);
    if (test.file && !(std::ofstream(file) << assemble(*test.file, folder, layout) << std::flush)) {
        throw Failure("cannot write " + file.string());
    }

    const Placeholders placeholders{
        {kPortPlaceholder, std::to_string(port)}, {kFilePlaceholder, file}, {kFolderPlaceholder, folder}};
    std::vector<std::string> command;
    if (!settings.is_native) {
        command = {installed("bin/mvee"), "run", "--report", report};
        for (const std::string& word : test.options) command.push_back(fill_in(word, placeholders));
        command.emplace_back("--");
    }
    command.push_back(program);
    for (const std::string& word : test.arguments) command.push_back(fill_in(word, placeholders));

    const Duration deadline = read_clock() + test.time_limit.value_or(settings.time_limit);
    Job job(command, scratch);
    if (uses_addresses(test)) {
        wait_until_loaded(layout, job, deadline);
        script = make_script(test, folder, layout, port);
    }
    const Observation seen = exchange(job, script, deadline);
    check_that_it_started(seen);
    const auto [verdict, detail] = judge(test, seen, find_alarm(report));
    return {verdict, detail, seen.last_errors};
}

}  // namespace mvee::corpus
