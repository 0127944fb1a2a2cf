// What the facts of an alarm mean.
#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "monitor/protocol/alarm.h"
#include "monitor/report/backtrace.h"

namespace mvee::report {

// The fields of an alarm's line in the report. Each string has been escaped.
nlohmann::ordered_json interpret(const Alarm& alarm, std::span<const Backtrace> backtraces, bool shows_contents);

// The same for a person.
std::string put_in_words(const nlohmann::ordered_json& findings);

}  // namespace mvee::report
