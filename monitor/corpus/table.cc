#include "monitor/corpus/table.h"

#include <fmt/format.h>

#include <array>
#include <sstream>

#include "monitor/report/text.h"

namespace mvee::corpus {
namespace {

using Kind = Result::Kind;

// The entry comes last, so that rows line up though each is printed when it is known.
constexpr std::string_view kRow = "{:<8} {:<8} {:<12} {:>7}  {}\n";
constexpr std::array kKindNames{"ok", "DIFFERS", "INVALID", "skipped"};

std::string_view or_dash(std::string_view text) { return text.empty() ? "-" : text; }

}  // namespace

void print_heading() { fmt::print(kRow, "result", "verdict", "expected", "seconds", "entry"); }

void print_row(const Result& result) {
    std::string entry = result.file;
    if (!result.case_name.empty()) entry += " [" + result.case_name + "]";
    if (!result.detail.empty() && result.kind != Kind::Invalid) entry += ": " + result.detail;
    fmt::print(kRow, kKindNames.at(static_cast<size_t>(result.kind)), or_dash(result.verdict), or_dash(result.expected),
               fmt::format("{:.2f}", result.time / 1.0s), report::escape(entry));
    std::fflush(stdout);
    if (result.kind == Kind::Invalid) report::say(report::escape(result.detail));
    if (result.kind == Kind::Invalid || result.kind == Kind::Differs) report::say(printable_errors(result));
}

void print_totals(const std::vector<Result>& results) {
    fmt::print("{} as expected, {} different, {} invalid, {} skipped\n", count(results, Kind::AsExpected),
               count(results, Kind::Differs), count(results, Kind::Invalid), count(results, Kind::Skipped));
}

std::string printable_errors(const Result& result) {
    std::istringstream lines(result.last_errors);
    std::string text;
    for (std::string line; std::getline(lines, line);) text += "| " + report::escape(line) + '\n';
    return text;
}

}  // namespace mvee::corpus
