// Any text is either a manifest whose cases can be run, or an error with a line.
#include <cstdlib>

#include "monitor/corpus/manifest.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    try {
        const std::vector<mvee::corpus::Case> cases = mvee::corpus::parse_manifest({data, size});
        if (cases.empty()) std::abort();
        for (const mvee::corpus::Case& test : cases) {
            if (test.program.empty() || test.expected.empty()) std::abort();
        }
    } catch (const mvee::corpus::ManifestError& error) {
        if (error.line == 0) std::abort();
    }
    return 0;
}
