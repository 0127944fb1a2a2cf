// One file of the log: a magic string with the format's version, then records.
#ifndef MVEE_OBJECTS_SEGMENT_H
#define MVEE_OBJECTS_SEGMENT_H

#include "index.h"

// An entry, and three 32-bit words: the object's size, its CRC-32C, and the CRC-32C of all that comes before.
enum { RECORD_OVERHEAD = sizeof(struct entry) + 12 };

struct segment {
    uint64_t number;
    uint32_t size;
    uint32_t live;  // the bytes of records that are in the index
};

typedef void record_visitor(const struct slot* found);

void segment_find_all(void (*found)(uint64_t number));
// Visits the records up to the first damaged one, and sets the size.
void segment_scan(struct segment* segment, record_visitor* visit);
// The same for the file that takes new records. It creates the file, or cuts off what a crash has left unfinished.
void segment_resume(struct segment* segment, record_visitor* visit);
struct slot segment_append(struct segment* segment, const struct entry* entry, struct span object);
// The bytes hold until the next read.
struct span segment_read(const struct slot* slot);
void segment_sync(void);
void segment_delete(const struct segment* segment);

#endif
