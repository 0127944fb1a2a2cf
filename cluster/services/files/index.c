#include "index.h"

#include <search.h>

#include "../mvee_service.h"

void index_add(struct index* index, const void* record) {
    const void* const* found = tsearch(record, &index->root, index->compare);
    if (!found) mvee_fail("out of memory");
    if (*found != record) mvee_fail("two records have the same key");
}

void index_remove(struct index* index, const void* record) { tdelete(record, &index->root, index->compare); }

void index_clear(struct index* index) {
    while (index->root) index_remove(index, *(const void* const*)index->root);
}

const void* index_find(const struct index* index, const void* key) {
    const void* const* found = tfind(key, &index->root, index->compare);
    return found ? *found : NULL;
}

// A search passes the key's successor on its way down, which tfind does not return.
static struct {
    const struct index* index;
    const void* successor;
} search;

static int compare_and_note(const void* key, const void* record) {
    const int order = search.index->compare(key, record);
    if (order <= 0) search.successor = record;
    return order;
}

const void* index_at_or_after(const struct index* index, const void* key) {
    search.index = index;
    search.successor = NULL;
    tfind(key, &index->root, compare_and_note);
    return search.successor;
}
