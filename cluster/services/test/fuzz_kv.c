// libFuzzer's entry to the C parsers: each input is a segment file, a request, and a stream from the replica.
#include "../kv/commands.h"
#include "../kv/segments.h"
#include "../kv/table.h"
#include "fuzzing.h"

static void flush_nothing(int64_t time) { (void)time; }

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    const struct mvee_service service = {kv_execute, kv_read, flush_nothing};
    segment_parse((struct span){data, size}, 1);
    serve(&service, data, size);
    serve_request(&service, 1, data, size);
    serve_request(&service, 2, data, size);
    while (table.oldest) table_forget(table.oldest);
    if (table.keys != 0 || table.expiring != 0 || table.live_bytes != 0) abort();
    return 0;
}
