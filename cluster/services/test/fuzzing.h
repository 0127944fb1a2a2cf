// Feeds a fuzzer's input to a service, as its replica would. It is for one source file of a fuzz target.
#ifndef MVEE_TEST_FUZZING_H
#define MVEE_TEST_FUZZING_H

#include <setjmp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../bytes.h"

static jmp_buf refusal;

// The protocol's end exits on a malformed message. The build renames that call to this.
void leave_service(int status) { longjmp(refusal, status); }  // NOLINT(misc-definitions-in-headers)

static inline void serve(const struct mvee_service* service, const uint8_t* data, size_t size) {
    const int input = memfd_create("input", 0);
    if (pwrite(input, data, size, 0) != (ssize_t)size || dup2(input, STDIN_FILENO) < 0) abort();
    close(input);
    if (setjmp(refusal) == 0) mvee_serve(service);
}

// Wraps the input as the only request of a message.
static inline void serve_request(const struct mvee_service* service, uint32_t kind, const uint8_t* data,
                                 uint32_t size) {
    const uint32_t header[] = {kind, MVEE_RANDOM_SIZE + sizeof size + size, 1, 0};
    static const char random[MVEE_RANDOM_SIZE];
    static struct buffer message;
    message.size = 0;
    append(&message, header, sizeof header);
    append(&message, random, sizeof random);
    append(&message, &size, sizeof size);
    append(&message, data, size);
    serve(service, message.data, message.size);
}

#endif
