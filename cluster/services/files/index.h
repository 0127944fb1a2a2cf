// Finds records by a key. It is a balanced tree, so that no choice of keys makes it slow, and is rebuilt at each start.
#ifndef MVEE_FILES_INDEX_H
#define MVEE_FILES_INDEX_H

#include <stdint.h>

struct index {
    int (*compare)(const void* left, const void* right);
    void* root;
};

void index_add(struct index* index, const void* record);
void index_remove(struct index* index, const void* record);
void index_clear(struct index* index);
// These two return null if there is none.
const void* index_find(const struct index* index, const void* key);
const void* index_at_or_after(const struct index* index, const void* key);

static inline int compare_numbers(uint64_t left, uint64_t right) { return (left > right) - (left < right); }

#endif
