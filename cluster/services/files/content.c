#include "content.h"

#include <sys/param.h>

#include "index.h"
#include "segments.h"

struct extent {
    uint32_t id;
    uint32_t file;
    uint64_t start;
    uint64_t end;
    struct place place;
};

static int compare_ends(const void* left, const void* right) {
    const struct extent* a = left;
    const struct extent* b = right;
    return a->file != b->file ? compare_numbers(a->file, b->file) : compare_numbers(a->end, b->end);
}

static struct table extents = {.name = "extents", .record_size = sizeof(struct extent), .limit = MAX_BLOCKS};
// A file's extents do not overlap, so one can grow or shrink in place.
static struct index by_end = {.compare = compare_ends};
static uint32_t used_blocks;
static struct buffer scratch;

static uint64_t blocks_in(uint64_t size) { return howmany(size, BLOCK_SIZE); }

// Returns the first extent that has bytes between start and end.
static const struct extent* first_within(const struct node* file, uint64_t start, uint64_t end) {
    if (start >= end) return NULL;
    const struct extent* found = index_at_or_after(&by_end, &(struct extent){.file = file->id, .end = start + 1});
    return found && found->file == file->id && found->start < end ? found : NULL;
}

static struct place place_at(const struct extent* extent, uint64_t offset) {
    return (struct place){extent->place.segment, extent->place.offset + (offset - extent->start)};
}

static void charge(const struct node* file, int64_t blocks) {
    node_edit(file)->blocks += blocks;
    used_blocks += blocks;
}

static void add_extent(const struct node* file, uint64_t start, uint64_t end, struct place place) {
    struct extent* extent = table_add(&extents);
    *extent = (struct extent){extent->id, file->id, start, end, place};
    index_add(&by_end, extent);
}

// The end must be that of a block.
static void punch(const struct node* file, uint64_t start, uint64_t end) {
    for (const struct extent* found; (found = first_within(file, start, end));) {
        const struct extent old = *found;
        const uint64_t from = MAX(start, old.start);
        const uint64_t to = MIN(end, old.end);
        segments_release(old.place.segment, to - from);
        charge(file, -(int64_t)(blocks_in(to) - blocks_in(from)));
        if (old.start < from) {
            ((struct extent*)table_edit(&extents, found))->end = from;
        } else {
            index_remove(&by_end, found);
            table_remove(&extents, found);
        }
        if (to < old.end) add_extent(file, to, old.end, place_at(&old, to));
    }
}

static uint64_t blocks_held(const struct node* file, uint64_t start, uint64_t end) {
    uint64_t blocks = 0;
    for (const struct extent* extent; (extent = first_within(file, start, end)); start = extent->end) {
        blocks += blocks_in(MIN(end, extent->end) - MAX(start, extent->start));
    }
    return blocks;
}

uint32_t content_free_blocks(void) { return MAX_BLOCKS - used_blocks; }

void content_read(const struct node* file, uint64_t offset, unsigned char* into, size_t size) {
    const uint64_t end = offset + size;
    memset(into, 0, size);
    const struct extent* extent = first_within(file, offset, end);
    for (; extent; extent = first_within(file, extent->end, end)) {
        const uint64_t from = MAX(offset, extent->start);
        segments_read(place_at(extent, from), into + (from - offset), MIN(end, extent->end) - from);
    }
}

// Adds what the file already has in the first and the last block.
static struct span fill_blocks(const struct node* file, uint64_t offset, struct span data) {
    const uint64_t end = offset + data.size;
    const size_t head = offset % BLOCK_SIZE;
    const size_t tail = MIN(roundup(end, BLOCK_SIZE), MAX(end, file->size)) - end;
    if (head == 0 && tail == 0) return data;
    scratch.size = 0;
    content_read(file, offset - head, extend(&scratch, head), head);
    append(&scratch, data.data, data.size);
    content_read(file, end, extend(&scratch, tail), tail);
    return (struct span){scratch.data, scratch.size};
}

bool content_write(const struct node* file, uint64_t offset, struct span data) {
    if (data.size == 0) return true;
    const uint64_t start = offset - offset % BLOCK_SIZE;
    const uint64_t limit = roundup(offset + data.size, BLOCK_SIZE);
    if (blocks_in(limit - start) - blocks_held(file, start, limit) > content_free_blocks()) return false;
    data = fill_blocks(file, offset, data);
    punch(file, start, limit);

    const uint64_t end = start + data.size;
    const struct place place = segments_append(data);
    const struct extent* before = start > 0 ? first_within(file, start - 1, start) : NULL;
    if (before && before->place.segment == place.segment && place_at(before, start).offset == place.offset) {
        ((struct extent*)table_edit(&extents, before))->end = end;
    } else {
        add_extent(file, start, end, place);
    }
    charge(file, blocks_in(data.size));
    node_edit(file)->size = MAX(file->size, end);
    return true;
}

void content_resize(const struct node* file, uint64_t size) {
    punch(file, size, roundup(file->size, BLOCK_SIZE));
    node_edit(file)->size = size;
}

static void adopt(const void* record) {
    const struct extent* extent = record;
    index_add(&by_end, extent);
    used_blocks += blocks_in(extent->end - extent->start);
}

void content_load(void) {
    segments_load();
    table_load(&extents, adopt);
}

void content_unload(void) {
    index_clear(&by_end);
    table_unload(&extents);
    segments_unload();
    used_blocks = 0;
}

static void leave_doomed_segments(void) {
    for (uint32_t id = 1; id <= table_last(&extents); id++) {
        const struct extent* extent = table_find(&extents, id);
        if (!extent || !segment_is_doomed(extent->place.segment)) continue;
        const size_t size = extent->end - extent->start;
        scratch.size = 0;
        segments_read(extent->place, extend(&scratch, size), size);
        ((struct extent*)table_edit(&extents, extent))->place = segments_append((struct span){scratch.data, size});
    }
}

void content_flush(void) {
    if (segments_doom()) leave_doomed_segments();
    segments_flush();
    table_flush(&extents);
}
