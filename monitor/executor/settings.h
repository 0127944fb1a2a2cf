#pragma once

#include "policy/policy.h"

namespace mvee::executor {

struct Settings {
    size_t variant_count = 2;
    bool is_strict = false;
    bool traces = false;
    bool keeps_digest = false;  // Of the requests, for a recording or its replay.
    bool has_keeper = false;
    policy::Policy policy;
};

}  // namespace mvee::executor
