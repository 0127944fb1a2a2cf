#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace mvee::report {

// Text of the program's or the user's, with control characters and broken UTF-8 as escapes.
std::string escape(std::string_view text);

// Writes lines to standard error, each beginning with "mvee: ".
void say(std::string_view lines);

// Says what has gone wrong, and returns the exit status for it.
int say_failure(const std::exception& error);

// For a daemon: whoever reads one of its standard streams from a pipe waits for that to close. Returns whether
// standard error was such a pipe.
bool release_pipes();

}  // namespace mvee::report
