// Tells a person, on standard error, and a program, in the report file.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>
#include <span>

#include "monitor/base/descriptor.h"
#include "monitor/protocol/supervisor_messages.h"
#include "monitor/report/backtrace.h"

namespace mvee::report {

class Reporter {
public:
    void configure(Descriptor file, bool shows_contents);

    void alarm(pid_t process, const Alarm& alarm, std::span<const Backtrace> backtraces);
    // Returns false for one that has been reported before.
    bool refusal(pid_t process, const RefusalOrder& refusal);
    void trace(const TraceOrder& call);
    void failure(std::string_view message);

    // For a program that has become a daemon: whoever reads standard error from a pipe waits for its end.
    void release_pipe();

private:
    void publish(const nlohmann::ordered_json& line, const std::string& words);

    Descriptor file_;
    bool shows_contents_ = false;
    bool uses_syslog_ = false;
    std::set<std::string> refusals_;
};

}  // namespace mvee::report
