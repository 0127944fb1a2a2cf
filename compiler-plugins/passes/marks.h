// The names through which the driver, the passes and the linker talk.
#pragma once

namespace mvee::passes {

// Empty sections in each compiled object, by the C library whose headers it saw. The digit is the version of the
// agreement in runtime/mirror.h.
constexpr const char* kMuslMark = ".mvee.1.musl";
constexpr const char* kSystemMark = ".mvee.1.system";
// Also present if the object was compiled with --no-reverse-stack.
constexpr const char* kForwardStackMark = ".mvee.forward-stack";

// The function attribute that --no-reverse-stack sets.
constexpr const char* kForwardStackAttribute = "mvee-forward-stack";

}  // namespace mvee::passes
