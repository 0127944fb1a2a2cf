#include "monitor/report/reporter.h"

#include <fmt/chrono.h>
#include <syslog.h>

#include <cstring>

#include "monitor/report/calls.h"
#include "monitor/report/findings.h"
#include "monitor/report/text.h"

namespace mvee::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;
constexpr size_t kMaxRefusals = 1024;

Json begin_line(const char* event) {
    return {{"event", event},
            {"version", kReportVersion},
            {"time", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))}};
}

}  // namespace

void Reporter::configure(Descriptor file, bool shows_contents) {
    file_ = std::move(file);
    shows_contents_ = shows_contents;
}

void Reporter::publish(const Json& line, const std::string& words) {
    const std::string text = line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    const bool is_lost = file_ && write(file_.get(), text.data(), text.size()) != ssize(text);
    const std::string message =
        is_lost ? fmt::format("{}cannot write the report: {}", words, std::strerror(errno)) : words;
    if (uses_syslog_) {
        syslog(LOG_DAEMON | LOG_WARNING, "mvee: %s", message.c_str());
    } else {
        say(message);
    }
}

void Reporter::alarm(pid_t process, const Alarm& alarm, std::span<const Backtrace> backtraces) {
    Json line = begin_line("alarm");
    line["pid"] = process;
    line.update(interpret(alarm, backtraces, shows_contents_));
    publish(line, put_in_words(line));
}

bool Reporter::refusal(pid_t process, const RefusalOrder& refusal) {
    const std::string call = name_of_call(refusal.number);
    const std::string detail =
        refusal.command != 0 ? fmt::format("{:#x}", refusal.command) : escape(refusal.detail.data());
    const std::string what = detail.empty() ? call : fmt::format("{} ({})", call, detail);
    if (refusals_.size() == kMaxRefusals || !refusals_.insert(what).second) return false;

    const char* name = strerrorname_np(refusal.error);
    const char* error = name != nullptr ? name : "ENOSYS";
    Json line = begin_line("refused");
    line.update(
        {{"pid", process}, {"call", call}, {"detail", detail}, {"error", error}, {"by_policy", refusal.by_policy}});
    publish(line, fmt::format("{} {}, and fails with {}\n", what,
                              refusal.by_policy ? "is denied by the policy" : "is not supported", error));
    return true;
}

void Reporter::trace(const TraceOrder& call) {
    const char* error = is_error(call.result) ? strerrorname_np(static_cast<int>(-call.result)) : nullptr;
    const std::string result = error != nullptr ? fmt::format("-1 {}", error) : std::to_string(call.result);
    if (!uses_syslog_)
        say(fmt::format("[{}] {}{}", call.thread, describe_request(call.request),
                        call.has_result ? " = " + result : ""));
}

void Reporter::failure(std::string_view message) {
    Json line = begin_line("failure");
    line["message"] = escape(message);
    publish(line, escape(message) + '\n');
}

void Reporter::release_pipe() { uses_syslog_ = uses_syslog_ || release_pipes(); }

}  // namespace mvee::report
