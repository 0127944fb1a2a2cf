#include "monitor/corpus/entries.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <set>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/corpus/exchange.h"
#include "monitor/corpus/inputs.h"

namespace mvee::corpus {
namespace {

namespace fs = std::filesystem;
using Kind = Result::Kind;

bool is_manifest(const fs::path& path) { return path.extension() == ".toml"; }

bool is_entry(const fs::path& path) {
    return path.extension() == ".rec" || (is_manifest(path) && path.stem().extension() != ".policy");
}

// Times the work, and turns what it throws into an invalid result. A line of 0 is none.
Result attempt(Result result, unsigned line, const std::function<void(Result&)>& work) {
    const Duration start = read_clock();
    try {
        work(result);
    } catch (const std::exception& error) {
        if (const auto* located = dynamic_cast<const ManifestError*>(&error)) line = located->line;
        result.kind = Kind::Invalid;
        result.detail = fmt::format("{}{}: {}", result.file, line != 0 ? fmt::format(":{}", line) : "", error.what());
    }
    result.time = read_clock() - start;
    return result;
}

void replay_recording(const RunSettings& settings, Result& result) {
    if (!fs::is_regular_file(result.file)) throw Failure("no such file or folder");
    if (settings.is_native) {
        result.kind = Kind::Skipped;
        return;
    }
    result.expected = "same";
    const Scratch scratch;
    Job job({installed("bin/mvee"), "replay", fs::absolute(result.file)}, scratch);
    const Observation seen = exchange(job, {}, read_clock() + settings.time_limit);
    result.last_errors = seen.last_errors;
    if (!seen.wait_status) {
        result.kind = Kind::Differs;
        result.verdict = name_of(Verdict::Timeout);
        return;
    }
    const int status = WIFEXITED(*seen.wait_status) ? WEXITSTATUS(*seen.wait_status) : kStatusFailure;
    if (status > 1) throw Failure("cannot replay the recording");
    result.kind = status == 0 ? Kind::AsExpected : Kind::Differs;
    result.verdict = status == 0 ? "same" : "differs";
}

void replay_case(const Case& test, const RunSettings& settings, Result& result) {
    const std::vector<Verdict>& expected = settings.is_native ? test.expected_natively : test.expected;
    if (expected.empty()) {
        result.kind = Kind::Skipped;
        return;
    }
    for (const Verdict verdict : expected) {
        result.expected += fmt::format("{}{}", result.expected.empty() ? "" : "|", name_of(verdict));
    }
    const Outcome outcome = run_case(test, fs::absolute(result.file).parent_path(), settings);
    result.kind = std::ranges::count(expected, outcome.verdict) != 0 ? Kind::AsExpected : Kind::Differs;
    result.verdict = name_of(outcome.verdict);
    result.detail = outcome.detail;
    result.last_errors = outcome.last_errors;
}

}  // namespace

std::vector<fs::path> find_entries(const std::vector<std::string>& paths) {
    std::vector<fs::path> entries;
    for (const std::string& path : paths) {
        if (!fs::is_directory(path)) {
            entries.emplace_back(path);
            continue;
        }
        std::set<fs::path> found;
        for (const fs::directory_entry& file : fs::recursive_directory_iterator(path)) {
            if (is_entry(file.path()) && !file.is_directory()) found.insert(file.path());
        }
        if (found.empty()) throw Failure(path + ": no manifest (*.toml) or recording (*.rec) in this folder");
        entries.insert(entries.end(), found.begin(), found.end());
    }
    return entries;
}

void run_entry(const fs::path& entry, const RunSettings& settings, const std::function<void(Result)>& take) {
    if (!is_manifest(entry)) {
        take(attempt({.file = entry}, 0, [&](Result& result) { replay_recording(settings, result); }));
        return;
    }
    std::vector<Case> cases;
    const Result reading = attempt(
        {.file = entry}, 0, [&](Result&) { cases = parse_manifest(read_regular_file(entry, kMaxManifestSize)); });
    if (cases.empty()) take(reading);
    for (const Case& test : cases) {
        take(attempt({.file = entry, .case_name = test.name}, test.line,
                     [&](Result& result) { replay_case(test, settings, result); }));
    }
}

}  // namespace mvee::corpus
