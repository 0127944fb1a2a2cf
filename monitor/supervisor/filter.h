#pragma once

#include <string>

namespace mvee::supervisor {

// The seccomp filter of every variant, as classic BPF. It allows only what is harmless from any address.
std::string compile_filter();

}  // namespace mvee::supervisor
