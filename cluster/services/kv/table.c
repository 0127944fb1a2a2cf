#include "table.h"

#include <search.h>

struct table table;

// A balanced tree, so that no choice of keys makes it slow.
static void* tree;

static int compare(const void* left, const void* right) {
    const struct span* a = &((const struct item*)left)->key;
    const struct span* b = &((const struct item*)right)->key;
    if (a->size != b->size) return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

static void count(const struct item* item, int sign) {
    if (item->deleted) return;
    table.keys += sign;
    table.expiring += item->expires != 0 ? sign : 0;
    table.live_bytes += sign * (RECORD_OVERHEAD + item->key.size + item->value.size);
}

static void link_newest(struct item* item) {
    item->segment = 0;
    item->older = table.newest;
    item->newer = NULL;
    *(table.newest ? &table.newest->newer : &table.oldest) = item;
    table.newest = item;
    count(item, 1);
}

static void unlink_item(struct item* item) {
    *(item->older ? &item->older->newer : &table.oldest) = item->newer;
    *(item->newer ? &item->newer->older : &table.newest) = item->older;
    count(item, -1);
}

static struct item* put(struct item wanted) {
    struct item* item = reallocate(NULL, sizeof *item + wanted.key.size + wanted.value.size);
    unsigned char* bytes = (unsigned char*)(item + 1);
    *item = wanted;
    item->key.data = memcpy(bytes, wanted.key.data, wanted.key.size);
    item->value.data = memcpy(bytes + wanted.key.size, wanted.value.data, wanted.value.size);

    struct item** node = tsearch(item, &tree, compare);
    if (!node) mvee_fail("out of memory");
    if (*node != item) {
        unlink_item(*node);
        free(*node);
        *node = item;
    }
    link_newest(item);
    return item;
}

struct item* table_find(struct span key) {
    struct item** node = tfind(&(struct item){.key = key}, &tree, compare);
    return node ? *node : NULL;
}

struct item* table_set(struct span key, struct span value, int64_t expires) {
    return put((struct item){.key = key, .value = value, .expires = expires});
}

struct item* table_delete(struct span key) {
    return put((struct item){.key = key, .value = {key.data, 0}, .deleted = true});
}

void table_touch(struct item* item) {
    unlink_item(item);
    link_newest(item);
}

void table_forget(struct item* item) {
    tdelete(item, &tree, compare);
    unlink_item(item);
    free(item);
}
