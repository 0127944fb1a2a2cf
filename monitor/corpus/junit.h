#pragma once

#include <ostream>

#include "monitor/corpus/result.h"

namespace mvee::corpus {

void write_junit(const std::vector<Result>& results, std::ostream& file);

}  // namespace mvee::corpus
