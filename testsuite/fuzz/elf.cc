// Everything that looks into a file that the program executes or maps.
#include "compiler-plugins/bundle/bundle.h"
#include "monitor/base/files.h"
#include "monitor/executor/image.h"
#include "monitor/x86_64/supervisor/patch_plan.h"
#include "monitor/x86_64/supervisor/site_scan.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace mvee;
    const Descriptor file = make_memory_file({reinterpret_cast<const char*>(data), size});
    executor::read_executable(file.get(), 0, size);
    bundle::read_variants(file.get());
    const Bytes bytes = std::as_bytes(std::span(data, size));
    supervisor::find_sites(bytes);
    if (size >= supervisor::kPatchContext + 2) supervisor::plan_patch(bytes.last(supervisor::kPatchContext + 2));
    return 0;
}
