// The results for people, on standard output.
#pragma once

#include "monitor/corpus/result.h"

namespace mvee::corpus {

void print_heading();

// For a result that is not as expected, also says on standard error what is known of it.
void print_row(const Result& result);

void print_totals(const std::vector<Result>& results);

// The end of the program's standard error, with its lines kept and all else escaped.
std::string printable_errors(const Result& result);

}  // namespace mvee::corpus
