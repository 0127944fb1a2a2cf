// The bytes of all files, in the order in which they were written. A full segment never changes, so a checkpoint
// hashes and a recovery fetches only what is new, however scattered the writes were.
#ifndef MVEE_FILES_SEGMENTS_H
#define MVEE_FILES_SEGMENTS_H

#include "../bytes.h"

struct place {
    uint32_t segment;
    uint32_t offset;
};

void segments_load(void);
void segments_unload(void);

struct place segments_append(struct span data);
void segments_read(struct place place, unsigned char* into, size_t size);
// Notes that so many of a segment's bytes are no longer needed.
void segments_release(uint32_t segment, uint32_t size);

// Dooms segments that are mostly unneeded, and tells whether they hold anything to move before the flush drops them.
bool segments_doom(void);
bool segment_is_doomed(uint32_t segment);
void segments_flush(void);

#endif
