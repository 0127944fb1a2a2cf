// A request is a command's words, each a 32-bit length and the bytes. A reply is in the Redis protocol.
#ifndef MVEE_KV_WORDS_H
#define MVEE_KV_WORDS_H

#include "../bytes.h"

struct words {
    struct span rest;
    size_t count;  // how many are left
};

// Returns false unless the request is exactly one or more words.
bool words_parse(const struct mvee_request* request, struct words* words);
struct span words_next(struct words* words);
// Compares with an upper-case name, ignoring case.
bool word_is(struct span word, const char* name);
// Accepts only the way that Redis itself writes a number.
bool word_to_integer(struct span word, int64_t* number);

void reply_line(const char* line);
void reply_number(char type, int64_t number);
void reply_bulk(struct span value);

#endif
