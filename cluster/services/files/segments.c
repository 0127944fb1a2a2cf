#include "segments.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "table.h"

enum { FULL_SIZE = 4 << 20, MAX_SEGMENTS = 1 << 16, OPEN_FILES = 256 };
// A flush moves this much more than was written since the last one, which keeps it short and still catches up.
enum { MOVE_ALLOWANCE = 16 << 20 };

struct segment {
    uint32_t id;
    uint32_t size;
    uint32_t needed;
    uint32_t doomed;  // only during a flush
};

static struct table segments = {.name = "segments", .record_size = sizeof(struct segment), .limit = MAX_SEGMENTS};
static const struct segment* growing;  // the one that is not full, if any
static uint64_t appended;              // since the last flush

static struct open_file {
    uint32_t segment;
    int descriptor;
} open_files[OPEN_FILES];

static const char* name_of(uint32_t segment) {
    static char name[32];
    snprintf(name, sizeof name, "data-%u", segment);
    return name;
}

static void check(bool succeeded, uint32_t segment) {
    const int cause = errno;
    if (!succeeded) mvee_fail("%s: %s", name_of(segment), cause ? strerror(cause) : "it is too short");
}

static void close_file(struct open_file* file) {
    if (file->segment != 0) check(close(file->descriptor) == 0, file->segment);
    file->segment = 0;
}

static int descriptor_of(uint32_t segment) {
    struct open_file* file = &open_files[segment % OPEN_FILES];
    if (file->segment != segment) {
        close_file(file);
        file->descriptor = open(name_of(segment), O_RDWR | O_CREAT, 0600);
        check(file->descriptor >= 0, segment);
        file->segment = segment;
    }
    errno = 0;
    return file->descriptor;
}

static void adopt(const void* record) {
    const struct segment* segment = record;
    if (segment->size < FULL_SIZE) growing = segment;
}

void segments_load(void) { table_load(&segments, adopt); }

void segments_unload(void) {
    for (size_t index = 0; index < OPEN_FILES; index++) close_file(&open_files[index]);
    table_unload(&segments);
    growing = NULL;
    appended = 0;
}

struct place segments_append(struct span data) {
    struct segment* segment = growing ? table_edit(&segments, growing) : table_add(&segments);
    const struct place place = {segment->id, segment->size};
    for (size_t done = 0; done < data.size;) {
        const ssize_t count =
            pwrite(descriptor_of(segment->id), data.data + done, data.size - done, place.offset + done);
        check(count > 0, segment->id);
        done += count;
    }
    segment->size += data.size;
    segment->needed += data.size;
    appended += data.size;
    growing = segment->size < FULL_SIZE ? segment : NULL;
    return place;
}

void segments_read(struct place place, unsigned char* into, size_t size) {
    check(pread(descriptor_of(place.segment), into, size, place.offset) == (ssize_t)size, place.segment);
}

void segments_release(uint32_t segment, uint32_t size) {
    ((struct segment*)table_edit(&segments, table_at(&segments, segment)))->needed -= size;
}

bool segments_doom(void) {
    uint64_t moving = 0;
    for (uint32_t id = 1; id <= table_last(&segments); id++) {
        const struct segment* segment = table_find(&segments, id);
        if (!segment || segment == growing || segment->needed >= segment->size / 2) continue;
        if (moving + segment->needed > appended + MOVE_ALLOWANCE) continue;
        moving += segment->needed;
        ((struct segment*)table_edit(&segments, segment))->doomed = true;
    }
    return moving > 0;
}

bool segment_is_doomed(uint32_t segment) { return ((const struct segment*)table_at(&segments, segment))->doomed; }

void segments_flush(void) {
    for (uint32_t id = 1; id <= table_last(&segments); id++) {
        const struct segment* segment = table_find(&segments, id);
        if (!segment || !segment->doomed) continue;
        close_file(&open_files[id % OPEN_FILES]);
        check(unlink(name_of(id)) == 0, id);
        table_remove(&segments, segment);
    }
    table_flush(&segments);
    appended = 0;
}
