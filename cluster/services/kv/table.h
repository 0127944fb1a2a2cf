// The keys in memory: a search tree for finding them, and a list in the order of their last change.
// Nothing that reaches a reply or a file depends on an address or on the tree's shape.
#ifndef MVEE_KV_TABLE_H
#define MVEE_KV_TABLE_H

#include "../bytes.h"

// What an entry costs in a segment, besides its key and value.
enum { RECORD_OVERHEAD = 16 };

struct entry {
    struct span key;
    struct span value;
    int64_t expires;   // Unix milliseconds, or 0 for never
    bool deleted;      // it stays until no older segment can hold its key
    uint64_t segment;  // where its record is, or 0 if it has changed since the last flush
    struct entry* older;
    struct entry* newer;
};

struct table {
    struct entry* oldest;
    struct entry* newest;
    size_t keys;        // entries that are not deleted
    size_t expiring;    // those of them that expire
    size_t live_bytes;  // the size of their records
};

extern struct table table;

// Returns the entry even if it is deleted or has expired.
struct entry* table_find(struct span key);
// These three make the entry the newest. The value may lie in the entry that it replaces.
struct entry* table_set(struct span key, struct span value, int64_t expires);
struct entry* table_delete(struct span key);
void table_touch(struct entry* entry);
// Frees an entry, leaving no trace of its key.
void table_forget(struct entry* entry);

static inline bool has_expired(const struct entry* entry, int64_t time) {
    return entry->expires != 0 && entry->expires <= time;
}

#endif
