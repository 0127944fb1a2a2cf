// The input is read as a recording, and is also a record that must come back unchanged.
#include <fcntl.h>

#include <algorithm>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/log/record_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace mvee;
    const Bytes bytes = std::as_bytes(std::span(data, std::min(size, log::kMaxChunkSize)));
    const Descriptor written = make_memory_file({});
    log::RecordWriter writer(Descriptor(fcntl(written.get(), F_DUPFD_CLOEXEC, 0)));
    writer.add({log::RecordKind::Log, size, {}, bytes});
    writer.flush();
    log::RecordReader own(written.get());
    if (const auto record = own.next(); !record || !std::ranges::equal(record->payload, bytes) || own.next())
        std::abort();

    const Descriptor given = make_memory_file({reinterpret_cast<const char*>(data), size});
    try {
        for (log::RecordReader reader(given.get()); reader.next();) {
        }
    } catch (const Failure&) {
        return 0;
    }
    return 0;
}
