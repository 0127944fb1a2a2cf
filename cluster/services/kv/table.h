// The keys in memory: a search tree for finding them, and a list in the order of their last change.
// Nothing that reaches a reply or a file depends on an address or on the tree's shape.
#ifndef MVEE_KV_TABLE_H
#define MVEE_KV_TABLE_H

#include "../bytes.h"

// What an item costs in a segment, besides its key and value.
enum { RECORD_OVERHEAD = 16 };

struct item {
    struct span key;
    struct span value;
    int64_t expires;   // Unix milliseconds, or 0 for never
    bool deleted;      // it stays until no older segment can hold its key
    uint64_t segment;  // where its record is, or 0 if it has changed since the last flush
    struct item* older;
    struct item* newer;
};

struct table {
    struct item* oldest;
    struct item* newest;
    size_t keys;        // items that are not deleted
    size_t expiring;    // those of them that expire
    size_t live_bytes;  // the size of their records
};

extern struct table table;

// Returns the item even if it is deleted or has expired.
struct item* table_find(struct span key);
// These three make the item the newest. The value may lie in the item that it replaces.
struct item* table_set(struct span key, struct span value, int64_t expires);
struct item* table_delete(struct span key);
void table_touch(struct item* item);
// Frees an item, leaving no trace of its key.
void table_forget(struct item* item);

static inline bool has_expired(const struct item* item, int64_t time) {
    return item->expires != 0 && item->expires <= time;
}

#endif
