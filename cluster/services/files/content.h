// What each file holds, as extents that point into the segments. Whatever no extent covers reads as zeros.
#ifndef MVEE_FILES_CONTENT_H
#define MVEE_FILES_CONTENT_H

#include "nodes.h"

// Space is charged in blocks. An extent starts at the start of one, so no file can be cut into smaller pieces.
enum { BLOCK_SIZE = 4096, MAX_BLOCKS = 1 << 20 };

void content_load(void);
void content_unload(void);
void content_flush(void);

uint32_t content_free_blocks(void);
void content_read(const struct node* file, uint64_t offset, unsigned char* into, size_t size);
// Returns false, and changes nothing, if there is no room.
bool content_write(const struct node* file, uint64_t offset, struct span data);
void content_resize(const struct node* file, uint64_t size);

#endif
