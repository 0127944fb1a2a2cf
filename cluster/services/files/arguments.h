// Reads the arguments of NFSv3 (RFC 1813) in XDR.
#ifndef MVEE_FILES_ARGUMENTS_H
#define MVEE_FILES_ARGUMENTS_H

#include "call.h"

// After a failure it gives zeros, so only the end needs a check.
struct parser {
    struct span rest;
    bool malformed;
    enum status status;  // why a well-formed argument is of no use
    struct call call;
};

uint32_t take_word(struct parser* parser);

// Each fills in a part of the call.
typedef void argument(struct parser* parser);
argument take_user, take_handle, take_name, take_settings, take_guard, take_offset, take_count, take_data,
    take_verifier, take_creation, take_special, skip_word;

#endif
