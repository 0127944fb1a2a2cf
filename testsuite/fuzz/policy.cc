#include "policy/policy.h"

#include "monitor/base/failure.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
    mvee::policy::parse_policy({reinterpret_cast<const char*>(data), size}, "input").allows_program("/bin/sh");
    return 0;
} catch (const mvee::Failure&) {
    return 0;
}
