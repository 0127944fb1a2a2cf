// A segment is a magic string with the format's version, then records: expiry (64 bits, -1 for a deleted key),
// key and value (each a 32-bit length and the bytes). A later record replaces an earlier one.
#include "segments.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "table.h"

enum { SEGMENT_SIZE = 4 << 20, DELETED = -1 };

static const char magic[8] = "mveekv1\n";

// The segments from first to last exist, but for a last one of size 0.
static uint64_t first = 1;
static uint64_t last = 1;
static size_t last_size;
static size_t total_size;

static const char* name_of(uint64_t number) {
    static char name[32];
    snprintf(name, sizeof name, "segment-%" PRIu64, number);
    return name;
}

static void check(bool succeeded, uint64_t number) {
    const int cause = errno;
    if (!succeeded) mvee_fail("%s: %s", name_of(number), strerror(cause));
}

static size_t size_of(uint64_t number) {
    struct stat status;
    check(stat(name_of(number), &status) == 0, number);
    return status.st_size;
}

bool segment_parse(struct span content, uint64_t number) {
    struct span start;
    if (!take_span(&content, sizeof magic, &start) || memcmp(start.data, magic, sizeof magic) != 0) return false;
    while (content.size > 0) {
        int64_t expires = 0;
        struct span key;
        struct span value;
        if (!take_value(&content, &expires, sizeof expires) || expires < DELETED) return false;
        if (!take_counted(&content, &key) || !take_counted(&content, &value)) return false;
        (expires == DELETED ? table_delete(key) : table_set(key, value, expires))->segment = number;
    }
    return true;
}

static bool find_segments(void) {
    DIR* folder = opendir(".");
    if (!folder) mvee_fail("cannot list the state folder: %s", strerror(errno));
    bool found = false;
    for (const struct dirent* file; (file = readdir(folder));) {
        uint64_t number = 0;
        if (sscanf(file->d_name, "segment-%" SCNu64, &number) != 1) continue;
        if (!found || number < first) first = number;
        if (!found || number > last) last = number;
        found = true;
    }
    closedir(folder);
    return found;
}

void segments_load(void) {
    if (!find_segments()) return;
    struct buffer content = {0};
    for (uint64_t number = first; number <= last; number++) {
        last_size = size_of(number);
        total_size += last_size;
        content.size = 0;
        FILE* file = fopen(name_of(number), "rb");
        check(file && fread(extend(&content, last_size), 1, last_size, file) == last_size, number);
        fclose(file);
        if (!segment_parse((struct span){content.data, content.size}, number)) {
            mvee_fail("%s is malformed, or has another version of the format", name_of(number));
        }
    }
    free(content.data);
}

static void write_out(struct buffer* records) {
    if (records->size == 0) return;
    FILE* file = fopen(name_of(last), "ab");
    check(file && fwrite(records->data, 1, records->size, file) == records->size && fclose(file) == 0, last);
    last_size += records->size;
    total_size += records->size;
    records->size = 0;
}

static void append_counted(struct buffer* records, struct span bytes) {
    const uint32_t size = bytes.size;
    append(records, &size, sizeof size);
    append(records, bytes.data, bytes.size);
}

// The changed items are the newest ones.
static void write_changes(void) {
    struct item* item = NULL;
    for (struct item* older = table.newest; older && older->segment == 0; older = older->older) item = older;
    struct buffer records = {0};
    for (; item; item = item->newer) {
        if (last_size + records.size >= SEGMENT_SIZE) {
            write_out(&records);
            last++;
            last_size = 0;
        }
        if (last_size + records.size == 0) append(&records, magic, sizeof magic);
        const int64_t expires = item->deleted ? DELETED : item->expires;
        append(&records, &expires, sizeof expires);
        append_counted(&records, item->key);
        append_counted(&records, item->value);
        item->segment = last;
    }
    write_out(&records);
    free(records.data);
}

static void delete_expired(int64_t time) {
    struct item* next = NULL;
    for (struct item* item = table.oldest; item && table.expiring > 0; item = next) {
        next = item->newer;
        if (has_expired(item, time)) table_delete(item->key);
    }
}

static void drop_first_segment(void) {
    while (table.oldest && table.oldest->segment == first) {
        (table.oldest->deleted ? table_forget : table_touch)(table.oldest);
    }
    write_changes();
    total_size -= size_of(first);
    check(unlink(name_of(first)) == 0, first);
    first++;
}

void segments_flush(int64_t time) {
    delete_expired(time);
    write_changes();
    while (first < last && total_size > 2 * table.live_bytes + SEGMENT_SIZE) drop_first_segment();
}
