// The interface between a replica and its service. Fill in a struct mvee_service and call mvee_serve from main.
//
// A service must be deterministic: its replies and its files depend only on its files at start and on the requests,
// times and random values that it is given. Its state folder is its working directory. Standard input and output
// belong to the protocol, which docs/cluster.md describes for services in other languages.
#ifndef MVEE_SERVICE_H
#define MVEE_SERVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MVEE_RANDOM_SIZE = 32, MVEE_MAX_REQUEST_SIZE = 1 << 20, MVEE_MAX_REPLY_SIZE = 2 << 20 };

struct mvee_request {
    const unsigned char* data;  // valid until the handler returns
    size_t size;
    // Unix milliseconds. In execute it is the agreed time, which never goes back. In read it is this replica's own
    // estimate, no earlier than the agreed time.
    int64_t time;
    // In execute, agreed and different for each request. In read, zeros.
    const unsigned char* random;
};

struct mvee_service {
    // Carries out an ordered request.
    void (*execute)(const struct mvee_request* request);
    // Answers without changing anything, or returns false to have the request ordered and executed. May be null.
    bool (*read)(const struct mvee_request* request);
    // Writes the whole state to the folder, so that a new process started there goes on exactly as this one would.
    // No fsync is needed. A checkpoint costs as much as the files that changed, so change few.
    void (*flush)(int64_t time);
};

// Adds to the reply of the request being handled. A reply above MVEE_MAX_REPLY_SIZE stops the service.
void mvee_reply(const void* data, size_t size);

// Prints the reason and exits. The replica restores the last checkpoint and starts the service again.
__attribute__((noreturn, format(printf, 1, 2))) void mvee_fail(const char* format, ...);

// Serves until the replica closes the input, and returns main's status. Load the state before calling it.
int mvee_serve(const struct mvee_service* service);

#ifdef __cplusplus
}
#endif

#endif
