#include "segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { OPEN_FILES = 256, WINDOW_SIZE = 64 << 10, MAX_FILE_SIZE = 1 << 30 };

static const char magic[8] = "mveeob1\n";
static const char prefix[] = "segment-";

struct header {
    struct entry entry;
    uint32_t size;
    uint32_t object_check;
    uint32_t check;
};

_Static_assert(sizeof(struct header) == RECORD_OVERHEAD, "a header is copied as it lies in memory");

static struct {
    uint64_t number;
    int descriptor;
} open_files[OPEN_FILES];

// What has been appended to the last file and is not written yet.
static struct {
    uint64_t number;
    uint32_t offset;
    struct buffer bytes;
    bool synced;
} tail;

static const char* file_name(uint64_t number) {
    static char name[32];
    snprintf(name, sizeof name, "%s%" PRIu64, prefix, number);
    return name;
}

static void require(bool succeeded, const char* action) {
    if (!succeeded) mvee_fail("cannot %s a segment: %s", action, strerror(errno));
}

__attribute__((target("sse4.2"))) static uint32_t crc(const void* data, size_t size) {
    struct span rest = {data, size};
    uint64_t sum = UINT32_MAX;
    for (uint64_t word = 0; take_value(&rest, &word, sizeof word);) sum = __builtin_ia32_crc32di(sum, word);
    for (size_t index = 0; index < rest.size; index++) sum = __builtin_ia32_crc32qi(sum, rest.data[index]);
    return ~sum;
}

static void close_file(uint64_t number) {
    if (open_files[number % OPEN_FILES].number != 0) close(open_files[number % OPEN_FILES].descriptor);
    open_files[number % OPEN_FILES].number = 0;
}

static int descriptor_of(uint64_t number) {
    const size_t place = number % OPEN_FILES;
    if (open_files[place].number != number) {
        close_file(number);
        open_files[place].descriptor = open(file_name(number), O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
        require(open_files[place].descriptor >= 0, "open");
        open_files[place].number = number;
    }
    return open_files[place].descriptor;
}

static struct span read_into(struct buffer* buffer, uint64_t number, uint32_t offset, size_t size) {
    buffer->size = 0;
    const ssize_t count = pread(descriptor_of(number), extend(buffer, size), size, offset);
    require(count >= 0, "read");
    return (struct span){buffer->data, count};
}

static void write_tail(void) {
    for (size_t done = 0; done < tail.bytes.size;) {
        const ssize_t count =
            pwrite(descriptor_of(tail.number), tail.bytes.data + done, tail.bytes.size - done, tail.offset);
        require(count > 0, "write");
        done += count;
        tail.offset += count;
    }
    tail.bytes.size = 0;
}

struct span segment_read(const struct slot* slot) {
    static struct buffer object;
    if (slot->segment == tail.number && slot->offset >= tail.offset) write_tail();
    const struct span found = read_into(&object, slot->segment, slot->offset + RECORD_OVERHEAD, slot->size);
    return (struct span){found.data, found.size == slot->size ? found.size : 0};
}

void segment_find_all(void (*found)(uint64_t number)) {
    DIR* folder = opendir(".");
    require(folder != NULL, "look for");
    for (const struct dirent* file; (file = readdir(folder));) {
        if (strncmp(file->d_name, prefix, strlen(prefix)) != 0) continue;
        const uint64_t number = strtoull(file->d_name + strlen(prefix), NULL, 10);
        if (number > 0 && number < INT64_MAX && strcmp(file->d_name, file_name(number)) == 0) found(number);
    }
    closedir(folder);
}

// It reads headers through a window, and so skips most of a large object.
static void scan(struct segment* segment, record_visitor* visit, bool check_objects) {
    static struct buffer buffer;
    struct span window = read_into(&buffer, segment->number, 0, WINDOW_SIZE);
    struct span start;
    segment->size = 0;
    if (!take_span(&window, sizeof magic, &start) || memcmp(start.data, magic, sizeof magic) != 0) return;
    for (segment->size = sizeof magic; segment->size < MAX_FILE_SIZE;) {
        struct header header;
        if (window.size < sizeof header) window = read_into(&buffer, segment->number, segment->size, WINDOW_SIZE);
        if (!take_value(&window, &header, sizeof header) || header.size > MVEE_MAX_REQUEST_SIZE) return;
        if (header.check != crc(&header, offsetof(struct header, check))) return;
        const struct slot found = {header.entry, segment->number, segment->size, header.size};
        struct span object;
        if (!take_span(&window, header.size, &object)) {
            window.size = 0;
            if (check_objects) object = segment_read(&found);
        }
        if (check_objects && (object.size != header.size || header.object_check != crc(object.data, object.size)))
            return;
        segment->size += RECORD_OVERHEAD + header.size;
        visit(&found);
    }
}

void segment_scan(struct segment* segment, record_visitor* visit) {
    scan(segment, visit, false);
    if (lseek(descriptor_of(segment->number), 0, SEEK_END) != segment->size) {
        fprintf(stderr, "service: %s is damaged after byte %u\n", file_name(segment->number), segment->size);
    }
}

void segment_resume(struct segment* segment, record_visitor* visit) {
    scan(segment, visit, true);
    require(ftruncate(descriptor_of(segment->number), segment->size) == 0, "cut");
    tail.number = segment->number;
    tail.offset = segment->size;
    if (segment->size == 0) {
        append(&tail.bytes, magic, sizeof magic);
        segment->size = sizeof magic;
    }
    tail.synced = false;
    segment_sync();
    const int folder = open(".", O_RDONLY | O_DIRECTORY);
    require(folder >= 0 && fsync(folder) == 0 && close(folder) == 0, "create");
}

struct slot segment_append(struct segment* segment, const struct entry* entry, struct span object) {
    struct header header = {*entry, object.size, crc(object.data, object.size), 0};
    header.check = crc(&header, offsetof(struct header, check));
    append(&tail.bytes, &header, sizeof header);
    append(&tail.bytes, object.data, object.size);
    tail.synced = false;
    const struct slot slot = {*entry, segment->number, segment->size, object.size};
    segment->size += RECORD_OVERHEAD + object.size;
    return slot;
}

void segment_sync(void) {
    if (tail.synced) return;
    write_tail();
    require(fdatasync(descriptor_of(tail.number)) == 0, "sync");
    tail.synced = true;
}

void segment_delete(const struct segment* segment) {
    close_file(segment->number);
    require(unlink(file_name(segment->number)) == 0, "delete");
}
