// libFuzzer's entry to the storage program: each input is a segment file, and then a request.
#include <stdio.h>
#include <unistd.h>

#include "../objects/log.h"
#include "../objects/requests.h"
#include "../objects/segment.h"
#include "fuzzing.h"

static void check_record(const struct slot* found) {
    if (segment_read(found).size != found->size) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    static bool loaded;
    if (!loaded) log_load();
    loaded = true;

    struct segment planted = {.number = INT32_MAX};
    FILE* file = fopen("segment-2147483647", "w");
    if (!file || fputs("mveeob1\n", file) < 0 || fwrite(data, 1, size, file) != size || fclose(file) != 0) abort();
    segment_scan(&planted, check_record);
    segment_delete(&planted);

    serve_request(&(struct mvee_service){.execute = objects_execute}, 1, data, size);
    return 0;
}
