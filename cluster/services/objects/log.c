#include "log.h"

#include "segment.h"

enum { SEGMENT_SIZE = 16 << 20 };

// Sorted by number. The last one takes new records.
static struct buffer segment_list;

static struct segment* segments(void) { return (struct segment*)segment_list.data; }
static size_t segment_count(void) { return segment_list.size / sizeof(struct segment); }
static struct segment* last_segment(void) { return &segments()[segment_count() - 1]; }

static int by_number(const void* left, const void* right) {
    const uint64_t a = ((const struct segment*)left)->number;
    const uint64_t b = ((const struct segment*)right)->number;
    return (a > b) - (a < b);
}

static struct segment* segment_of(const struct slot* slot) {
    return bsearch(&(struct segment){.number = slot->segment}, segments(), segment_count(), sizeof(struct segment),
                   by_number);
}

static void add_segment(uint64_t number) {
    append(&segment_list, &(struct segment){.number = number}, sizeof(struct segment));
}

static void release(const struct slot* slot) {
    if (slot->segment != 0) segment_of(slot)->live -= RECORD_OVERHEAD + slot->size;
}

static void note_record(const struct slot* found) {
    struct slot* slot = index_add(found->entry.id);
    release(slot);
    *slot = *found;
    segment_of(slot)->live += RECORD_OVERHEAD + slot->size;
}

void log_load(void) {
    segment_list.size = 0;
    segment_find_all(add_segment);
    if (segment_count() == 0) add_segment(1);
    qsort(segments(), segment_count(), sizeof(struct segment), by_number);
    for (struct segment* segment = segments(); segment < last_segment(); segment++) segment_scan(segment, note_record);
    segment_resume(last_segment(), note_record);
}

void log_append(const struct entry* entry, struct span object) {
    if (last_segment()->size >= SEGMENT_SIZE) {
        segment_sync();
        add_segment(last_segment()->number + 1);
        segment_resume(last_segment(), note_record);
    }
    const struct slot slot = segment_append(last_segment(), entry, object);
    note_record(&slot);
}

void log_reply(const struct slot* slot) {
    const struct span object = segment_read(slot);
    mvee_reply(object.data, object.size);
}

void log_drop(struct slot* slot) {
    release(slot);
    index_remove(slot);
}

static void carry_over(const struct slot* found) {
    const struct slot* slot = index_find(found->entry.id);
    if (slot && slot->segment == found->segment && slot->offset == found->offset) {
        log_append(&found->entry, segment_read(found));
    }
}

static void forget_segment(size_t index) {
    segment_delete(&segments()[index]);
    segment_list.size -= sizeof(struct segment);
    memmove(&segments()[index], &segments()[index + 1], (segment_count() - index) * sizeof(struct segment));
}

bool log_sync(void) {
    size_t index = 0;
    while (index + 1 < segment_count() && 2 * (uint64_t)segments()[index].live > segments()[index].size) index++;
    const bool found = index + 1 < segment_count();
    if (found && segments()[index].live > 0) {
        struct segment emptied = segments()[index];  // the list may move
        segment_scan(&emptied, carry_over);
    }
    segment_sync();
    // Only a file that was changed behind this program's back can still hold objects.
    if (found && segments()[index].live > 0) mvee_fail("a segment has changed since it was loaded");
    if (found) forget_segment(index);
    return found;
}
