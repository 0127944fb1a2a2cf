#include "monitor/corpus/junit.h"

#include <fmt/format.h>

#include <pugixml.hpp>

#include "monitor/corpus/table.h"
#include "monitor/report/text.h"

namespace mvee::corpus {
namespace {

using Kind = Result::Kind;

// XML has no way to hold most control characters, or bytes that are not UTF-8.
void set(pugi::xml_node node, const char* name, std::string_view text) {
    node.append_attribute(name) = report::escape(text).c_str();
}

std::string in_seconds(Duration time) { return fmt::format("{:.3f}", time / 1.0s); }

void add_case(pugi::xml_node suite, const Result& result) {
    pugi::xml_node test = suite.append_child("testcase");
    set(test, "classname", result.file);
    set(test, "name", result.case_name.empty() ? result.file : result.case_name);
    set(test, "time", in_seconds(result.time));
    if (!result.verdict.empty()) {
        const pugi::xml_node property = test.append_child("properties").append_child("property");
        set(property, "name", "verdict");
        set(property, "value", result.verdict);
    }
    switch (result.kind) {
        case Kind::AsExpected: break;
        case Kind::Skipped: test.append_child("skipped"); break;
        case Kind::Invalid: set(test.append_child("error"), "message", result.detail); break;
        case Kind::Differs:
            set(test.append_child("failure"), "message",
                fmt::format("expected {}, got {}{}{}", result.expected, result.verdict,
                            result.detail.empty() ? "" : ": ", result.detail));
    }
    if (!result.last_errors.empty()) test.append_child("system-err").text() = printable_errors(result).c_str();
}

}  // namespace

void write_junit(const std::vector<Result>& results, std::ostream& file) {
    pugi::xml_document document;
    pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
    suite.append_attribute("name") = "mvee replay";
    suite.append_attribute("tests") = results.size();
    suite.append_attribute("failures") = count(results, Kind::Differs);
    suite.append_attribute("errors") = count(results, Kind::Invalid);
    suite.append_attribute("skipped") = count(results, Kind::Skipped);
    Duration total{};
    for (const Result& result : results) {
        add_case(suite, result);
        total += result.time;
    }
    set(suite, "time", in_seconds(total));
    document.save(file, "  ");
}

}  // namespace mvee::corpus
