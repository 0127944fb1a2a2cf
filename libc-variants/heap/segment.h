/* Segments hold all but the largest objects. A segment has two banks of equal size, each between guard pages:
 *
 *     struct segment | guard | bank 0 | guard | bank 1 | guard
 *
 * The allocator thinks in offsets into one bank, which it divides into units, and runs of units into slabs of equal
 * slots. A forward variant uses those offsets in bank 0. A reversed variant counts them from the bank's end, so any two
 * objects lie in the opposite order, and it moves a slot to the other bank whenever it is freed, so a stale pointer
 * misses the slot's next object. No bookkeeping lies within reach of either. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum {
    ADDRESS_BITS = 47,
    PAGE = 4096,
    MIN_ALIGNMENT = 16,
    UNIT_SIZE = 64 << 10,
    UNITS_PER_BANK = 256,
    BANK_SIZE = UNIT_SIZE * UNITS_PER_BANK,
    SEGMENT_SIZE = 2 * BANK_SIZE,
    MAX_SLOTS = UNIT_SIZE / MIN_ALIGNMENT,
};

struct slab {
    uintptr_t origin;    /* The address of slot 0 in bank 0. */
    intptr_t step;       /* From one slot to the next. */
    uint64_t reciprocal; /* Of `size`, to divide by multiplying. */
    uint64_t free_words; /* Which of `words` have a free slot. */
    struct slab *next, *previous;
    uint32_t size;
    uint16_t capacity, used;
    uint16_t untouched; /* The slots from here on are still zero. */
    uint8_t size_class, first_unit, units;
    bool last_bank; /* Of the object freed last. Outlives the slab, so that its successor starts in the other. */
    struct {
        uint64_t free, bank;
    } words[MAX_SLOTS / 64];
};

struct segment {
    struct segment* next;
    unsigned free_units;
    unsigned untouched;                   /* The units from here on are still zero. */
    struct slab* slab_at[UNITS_PER_BANK]; /* Null for a free unit. */
    struct slab slabs[UNITS_PER_BANK];    /* Each at the index of its first unit. */
};

/* One bit for each place that a segment could have. */
extern _Atomic uint64_t __mvee_segment_map[(1UL << ADDRESS_BITS) / SEGMENT_SIZE / 64];

static inline struct segment* segment_around(const void* address) {
    return (struct segment*)((uintptr_t)address & -(uintptr_t)SEGMENT_SIZE);
}

static inline bool is_in_segment(const void* address) {
    const uintptr_t index = (uintptr_t)address % (1UL << ADDRESS_BITS) / SEGMENT_SIZE;
    return __mvee_segment_map[index / 64] >> (index % 64) & 1;
}

/* Returns a slab in which only `first_unit`, `units` and `last_bank` are set, or null. */
struct slab* __mvee_take_units(unsigned units, bool* zeroed);
void __mvee_release_units(struct slab* slab);

#pragma GCC visibility pop
