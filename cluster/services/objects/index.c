// Names are hashes, so their first bits spread them evenly over short sorted arrays.
#include "index.h"

enum { BUCKET_COUNT = 1 << 16 };

struct bucket {
    struct slot* slots;
    uint32_t count;
    uint32_t capacity;
};

static struct bucket buckets[BUCKET_COUNT];

static struct bucket* bucket_of(const unsigned char* id) { return &buckets[(id[0] << 8) | id[1]]; }

// Returns how many slots come before the name.
static uint32_t rank(const struct bucket* bucket, const unsigned char* id) {
    uint32_t low = 0;
    for (uint32_t high = bucket->count; low < high;) {
        const uint32_t middle = low + ((high - low) / 2);
        if (memcmp(bucket->slots[middle].entry.id, id, ID_SIZE) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct slot* index_find(const unsigned char id[ID_SIZE]) {
    const struct bucket* bucket = bucket_of(id);
    const uint32_t place = rank(bucket, id);
    if (place == bucket->count || memcmp(bucket->slots[place].entry.id, id, ID_SIZE) != 0) return NULL;
    return &bucket->slots[place];
}

struct slot* index_add(const unsigned char id[ID_SIZE]) {
    struct slot* slot = index_find(id);
    if (slot) return slot;
    struct bucket* bucket = bucket_of(id);
    if (bucket->count == bucket->capacity) {
        bucket->capacity += 1 + (bucket->capacity / 2);
        bucket->slots = reallocate(bucket->slots, bucket->capacity * sizeof *slot);
    }
    const uint32_t place = rank(bucket, id);
    slot = &bucket->slots[place];
    memmove(slot + 1, slot, (bucket->count++ - place) * sizeof *slot);
    *slot = (struct slot){0};
    memcpy(slot->entry.id, id, ID_SIZE);
    return slot;
}

void index_remove(struct slot* slot) {
    struct bucket* bucket = bucket_of(slot->entry.id);
    memmove(slot, slot + 1, (--bucket->count - (slot - bucket->slots)) * sizeof *slot);
}

void index_list(const unsigned char first[ID_SIZE], const unsigned char last[POSITION_SIZE], uint32_t limit) {
    for (const struct bucket* bucket = bucket_of(first); bucket <= bucket_of(last); bucket++) {
        for (uint32_t place = rank(bucket, first); place < bucket->count; place++) {
            const struct entry* entry = &bucket->slots[place].entry;
            if (limit-- == 0 || memcmp(entry->id, last, POSITION_SIZE) > 0) return;
            mvee_reply(entry, sizeof *entry);
        }
    }
}
