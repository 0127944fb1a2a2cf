#include "libc-variants/heap/segment.h"

#include <sys/mman.h>

#include "libc-variants/heap/pages.h"

/* Both ends of a bank are left out alike, so that the rest is its own reflection. */
enum { FIRST_UNIT = 8, END_UNIT = UNITS_PER_BANK - FIRST_UNIT, USABLE_UNITS = END_UNIT - FIRST_UNIT };
enum { MAX_SPARE_SEGMENTS = 2 };

_Static_assert(sizeof(struct segment) + PAGE <= FIRST_UNIT * UNIT_SIZE, "a guard must follow the bookkeeping");

_Atomic uint64_t __mvee_segment_map[(1UL << ADDRESS_BITS) / SEGMENT_SIZE / 64];

static struct segment* segments;

static void toggle_in_map(const struct segment* segment) {
    const uintptr_t index = (uintptr_t)segment / SEGMENT_SIZE;
    __mvee_segment_map[index / 64] ^= 1UL << (index % 64);
}

static struct segment* map_segment(void) {
    char* start = __mvee_reserve_pages(SEGMENT_SIZE, SEGMENT_SIZE, 0);
    if (!start) return NULL;
    char* bank = start + FIRST_UNIT * UNIT_SIZE;
    if (!open_pages(start, sizeof(struct segment)) || !open_pages(bank, USABLE_UNITS * UNIT_SIZE) ||
        !open_pages(bank + BANK_SIZE, USABLE_UNITS * UNIT_SIZE)) {
        munmap(start, SEGMENT_SIZE);
        return NULL;
    }
    struct segment* segment = (struct segment*)start;
    segment->free_units = USABLE_UNITS;
    toggle_in_map(segment);
    return segment;
}

/* The first of `units` free units in a row, or zero. */
static unsigned find_run(const struct segment* segment, unsigned units) {
    if (segment->free_units < units) return 0;
    unsigned run = 0;
    for (unsigned unit = FIRST_UNIT; unit < END_UNIT; ++unit) {
        run = segment->slab_at[unit] ? 0 : run + 1;
        if (run == units) return unit + 1 - units;
    }
    return 0;
}

struct slab* __mvee_take_units(unsigned units, bool* zeroed) {
    for (struct segment** link = &segments;; link = &(*link)->next) {
        if (!*link) *link = map_segment();
        struct segment* segment = *link;
        if (!segment) return NULL;
        const unsigned first = find_run(segment, units);
        if (!first) continue;

        struct slab* slab = &segment->slabs[first];
        slab->first_unit = first;
        slab->units = units;
        for (unsigned unit = first; unit < first + units; ++unit) segment->slab_at[unit] = slab;
        segment->free_units -= units;
        *zeroed = first >= segment->untouched;
        if (first + units > segment->untouched) segment->untouched = first + units;
        return slab;
    }
}

static void unmap_surplus_segment(void) {
    unsigned spare = 0;
    for (struct segment** link = &segments; *link; link = &(*link)->next) {
        struct segment* segment = *link;
        if (segment->free_units < USABLE_UNITS || ++spare <= MAX_SPARE_SEGMENTS) continue;
        *link = segment->next;
        toggle_in_map(segment);
        __mvee_retire_pages((char*)segment, SEGMENT_SIZE);
        return;
    }
}

void __mvee_release_units(struct slab* slab) {
    struct segment* segment = segment_around(slab);
    for (unsigned unit = slab->first_unit; unit < slab->first_unit + slab->units; ++unit) segment->slab_at[unit] = NULL;
    segment->free_units += slab->units;
    if (segment->free_units == USABLE_UNITS) unmap_surplus_segment();
}
