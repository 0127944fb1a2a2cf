// The keys on disk: numbered files that only grow at the end, so that a checkpoint differs little from the last.
#ifndef MVEE_KV_SEGMENTS_H
#define MVEE_KV_SEGMENTS_H

#include "../bytes.h"

// Fills the table from the working directory.
void segments_load(void);
// Appends what has changed, and rewrites the oldest segments while more than half of the bytes are dead.
void segments_flush(int64_t time);
// Adds one segment's records to the table. Returns false if it is malformed.
bool segment_parse(struct span content, uint64_t number);

#endif
