// Where each object is, in the order of the names.
#ifndef MVEE_OBJECTS_INDEX_H
#define MVEE_OBJECTS_INDEX_H

#include "../bytes.h"

enum { ID_SIZE = 32, VERSION_SIZE = 40, POSITION_SIZE = 8 };

// Both compare as bytes.
struct entry {
    unsigned char id[ID_SIZE];
    unsigned char version[VERSION_SIZE];
};

struct slot {
    struct entry entry;
    uint64_t segment;
    uint32_t offset;  // of the record
    uint32_t size;    // of the object
};

// A slot's address holds until the next index_add or index_remove.
struct slot* index_find(const unsigned char id[ID_SIZE]);
// Returns the object's slot. A new one has segment 0.
struct slot* index_add(const unsigned char id[ID_SIZE]);
void index_remove(struct slot* slot);
// Replies with at most so many entries, from the given name to the last one that starts with the given position.
void index_list(const unsigned char first[ID_SIZE], const unsigned char last[POSITION_SIZE], uint32_t limit);

#endif
