// The service's end of the protocol. It reads and writes a whole batch at once: system calls are what the monitor
// makes dear.
#include "mvee_service.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "bytes.h"

enum { KIND_EXECUTE = 1, KIND_READ = 2, KIND_FLUSH = 3 };
enum { MAX_BODY_SIZE = 2 << 20, REPLY_BUDGET = 2 << 20 };

static const uint32_t declined = UINT32_MAX;

struct header {
    uint32_t kind;
    uint32_t body_size;
    int64_t time;
};

static struct buffer answer;
static size_t reply_start;

void mvee_fail(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("service: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

void mvee_reply(const void* data, size_t size) {
    if (size > MVEE_MAX_REPLY_SIZE - (answer.size - reply_start)) mvee_fail("a reply is too large");
    append(&answer, data, size);
}

static bool receive(void* into, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = read(STDIN_FILENO, (char*)into + done, size - done);
        if (count == 0) return false;
        if (count < 0 && errno != EINTR) mvee_fail("cannot read from the replica: %s", strerror(errno));
        if (count > 0) done += count;
    }
    return true;
}

static void transmit(const void* data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(STDOUT_FILENO, (const char*)data + done, size - done);
        if (count < 0 && errno != EINTR) mvee_fail("cannot write to the replica: %s", strerror(errno));
        if (count > 0) done += count;
    }
}

// Returns the size of the reply.
static size_t handle_request(const struct mvee_service* service, uint32_t kind, const struct mvee_request* request) {
    uint32_t size = 0;
    extend(&answer, sizeof size);
    reply_start = answer.size;
    bool answered = true;
    if (kind == KIND_EXECUTE) {
        service->execute(request);
    } else {
        answered = service->read && service->read(request);
    }
    if (!answered) answer.size = reply_start;
    size = answered ? answer.size - reply_start : declined;
    memcpy(answer.data + reply_start - sizeof size, &size, sizeof size);
    return answer.size - reply_start;
}

// Returns how many requests it handled.
static uint32_t handle_message(const struct mvee_service* service, const struct header* header, struct span body) {
    if (header->kind == KIND_FLUSH) {
        service->flush(header->time);
        return 0;
    }
    if (header->kind != KIND_EXECUTE && header->kind != KIND_READ) mvee_fail("unknown message %u", header->kind);
    uint32_t count = 0;
    for (size_t replied = 0; body.size > 0 && replied < REPLY_BUDGET; count++) {
        struct span random;
        struct span data;
        if (!take_span(&body, MVEE_RANDOM_SIZE, &random) || !take_counted(&body, &data)) {
            mvee_fail("a request runs past the end of its message");
        }
        const struct mvee_request request = {data.data, data.size, header->time, random.data};
        replied += handle_request(service, header->kind, &request);
    }
    return count;
}

int mvee_serve(const struct mvee_service* service) {
    static const char greeting[8] = "MVEE\1\0\0";
    static struct buffer body;
    transmit(greeting, sizeof greeting);
    struct header header;
    while (receive(&header, sizeof header)) {
        if (header.body_size > MAX_BODY_SIZE) mvee_fail("a message of %u bytes is too large", header.body_size);
        body.size = 0;
        if (!receive(extend(&body, header.body_size), header.body_size)) break;
        answer.size = 0;
        extend(&answer, sizeof(uint32_t));
        const uint32_t count = handle_message(service, &header, (struct span){body.data, body.size});
        memcpy(answer.data, &count, sizeof count);
        transmit(answer.data, answer.size);
    }
    return 0;
}
