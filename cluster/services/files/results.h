// Writes the results of NFSv3 (RFC 1813) in XDR.
#ifndef MVEE_FILES_RESULTS_H
#define MVEE_FILES_RESULTS_H

#include "call.h"

enum { HANDLE_SIZE = 12 };

extern struct buffer results;

void put_word(uint32_t value);
void put_long(uint64_t value);
void put_time(uint64_t nanoseconds);
// Puts a length and padding, and returns the room for the bytes.
unsigned char* put_opaque(size_t size);
void put_handle(const struct node* node);
void put_attributes(const struct node* node);
// For the places where the protocol lets a server leave them out.
void put_optional_handle(const struct node* node);
void put_optional_attributes(const struct node* node);
// The attributes before and after the call, by which a client tells its own change from another's.
void put_change(const struct operand* operand);

#endif
