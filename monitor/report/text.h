#pragma once

#include <string>
#include <string_view>

namespace mvee::report {

// Text of the program's or the user's, with control characters and broken UTF-8 as escapes.
std::string escape(std::string_view text);

// Writes lines to standard error, each beginning with "mvee: ".
void say(std::string_view lines);

}  // namespace mvee::report
