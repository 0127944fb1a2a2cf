#pragma once

#include "monitor/base/clock.h"

namespace mvee::executor {

struct Settings {
    size_t variant_count = 2;
    bool is_strict = false;
    Duration stall_limit = 10s;
};

}  // namespace mvee::executor
