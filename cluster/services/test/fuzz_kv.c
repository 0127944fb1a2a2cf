// libFuzzer's entry to the C parsers: each input is a segment file, a request, and a stream from the replica.
#include <setjmp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../kv/commands.h"
#include "../kv/segments.h"
#include "../kv/table.h"

static jmp_buf refusal;

// The protocol's end exits on a malformed message. The build renames that call to this.
void leave_service(int status) { longjmp(refusal, status); }

static void flush_nothing(int64_t time) { (void)time; }

static void serve(const uint8_t* data, size_t size) {
    const int input = memfd_create("input", 0);
    if (pwrite(input, data, size, 0) != (ssize_t)size || dup2(input, STDIN_FILENO) < 0) abort();
    close(input);
    if (setjmp(refusal) == 0) mvee_serve(&(struct mvee_service){kv_execute, kv_read, flush_nothing});
}

// Wraps the input as the only request of a message.
static void serve_request(uint32_t kind, const uint8_t* data, uint32_t size) {
    const uint32_t header[] = {kind, MVEE_RANDOM_SIZE + sizeof size + size, 1, 0};
    static const char random[MVEE_RANDOM_SIZE];
    static struct buffer message;
    message.size = 0;
    append(&message, header, sizeof header);
    append(&message, random, sizeof random);
    append(&message, &size, sizeof size);
    append(&message, data, size);
    serve(message.data, message.size);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    segment_parse((struct span){data, size}, 1);
    serve(data, size);
    serve_request(1, data, size);
    serve_request(2, data, size);
    while (table.oldest) table_forget(table.oldest);
    if (table.keys != 0 || table.expiring != 0 || table.live_bytes != 0) abort();
    return 0;
}
