#include "table.h"

#include <search.h>

struct table table;

// A balanced tree, so that no choice of keys makes it slow.
static void* tree;

static int compare(const void* left, const void* right) {
    const struct span* a = &((const struct entry*)left)->key;
    const struct span* b = &((const struct entry*)right)->key;
    if (a->size != b->size) return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

static void count(const struct entry* entry, int sign) {
    if (entry->deleted) return;
    table.keys += sign;
    table.expiring += entry->expires != 0 ? sign : 0;
    table.live_bytes += sign * (RECORD_OVERHEAD + entry->key.size + entry->value.size);
}

static void link_newest(struct entry* entry) {
    entry->segment = 0;
    entry->older = table.newest;
    entry->newer = NULL;
    *(table.newest ? &table.newest->newer : &table.oldest) = entry;
    table.newest = entry;
    count(entry, 1);
}

static void unlink_entry(struct entry* entry) {
    *(entry->older ? &entry->older->newer : &table.oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &table.newest) = entry->older;
    count(entry, -1);
}

static struct entry* put(struct entry wanted) {
    struct entry* entry = reallocate(NULL, sizeof *entry + wanted.key.size + wanted.value.size);
    unsigned char* bytes = (unsigned char*)(entry + 1);
    *entry = wanted;
    entry->key.data = memcpy(bytes, wanted.key.data, wanted.key.size);
    entry->value.data = memcpy(bytes + wanted.key.size, wanted.value.data, wanted.value.size);

    struct entry** node = tsearch(entry, &tree, compare);
    if (!node) mvee_fail("out of memory");
    if (*node != entry) {
        unlink_entry(*node);
        free(*node);
        *node = entry;
    }
    link_newest(entry);
    return entry;
}

struct entry* table_find(struct span key) {
    struct entry** node = tfind(&(struct entry){.key = key}, &tree, compare);
    return node ? *node : NULL;
}

struct entry* table_set(struct span key, struct span value, int64_t expires) {
    return put((struct entry){.key = key, .value = value, .expires = expires});
}

struct entry* table_delete(struct span key) {
    return put((struct entry){.key = key, .value = {key.data, 0}, .deleted = true});
}

void table_touch(struct entry* entry) {
    unlink_entry(entry);
    link_newest(entry);
}

void table_forget(struct entry* entry) {
    tdelete(entry, &tree, compare);
    unlink_entry(entry);
    free(entry);
}
