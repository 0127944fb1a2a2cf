// A page's file is a magic string with the format's version, then its records.
#include "table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

static const char magic[8] = "mveefs1\n";

static const char* name_of(const struct table* table, uint32_t page) {
    static char name[32];
    snprintf(name, sizeof name, "%s-%u", table->name, page);
    return name;
}

static size_t page_size(const struct table* table) { return PAGE_RECORDS * table->record_size; }

static uint32_t id_of(const void* record) { return *(const uint32_t*)record; }

static void* place_of(const struct table* table, uint32_t id) {
    return table->pages[(id - 1) / PAGE_RECORDS].records + (id - 1) % PAGE_RECORDS * table->record_size;
}

static struct page* page_of(struct table* table, const void* record) {
    return &table->pages[(id_of(record) - 1) / PAGE_RECORDS];
}

static struct page* add_page(struct table* table) {
    if (table_last(table) == table->limit) mvee_fail("there are too many %s", table->name);
    struct page* page = &table->pages[table->page_count++];
    *page = (struct page){.records = memset(reallocate(NULL, page_size(table)), 0, page_size(table))};
    return page;
}

static bool load_page(struct table* table) {
    const char* name = name_of(table, table->page_count);
    const int file = open(name, O_RDONLY);
    if (file < 0 && errno == ENOENT) return false;
    if (file < 0) mvee_fail("%s: %s", name, strerror(errno));
    char start[sizeof magic];
    const struct iovec parts[] = {{start, sizeof start}, {add_page(table)->records, page_size(table)}};
    const bool whole = readv(file, parts, 2) == (ssize_t)(sizeof start + page_size(table));
    close(file);
    if (!whole || memcmp(start, magic, sizeof magic) != 0) {
        mvee_fail("%s is malformed, or has another version of the format", name);
    }
    return true;
}

void table_load(struct table* table, void (*adopt)(const void* record)) {
    for (uint32_t id = 1; id <= table_last(table) || load_page(table); id++) {
        const void* record = table_find(table, id);
        if (!record) continue;
        if (id_of(record) != id) mvee_fail("%s: record %u is out of place", table->name, id);
        page_of(table, record)->used++;
        table->used++;
        adopt(record);
    }
}

void table_flush(struct table* table) {
    for (uint32_t number = 0; number < table->page_count; number++) {
        struct page* page = &table->pages[number];
        if (!page->changed) continue;
        const char* name = name_of(table, number);
        const struct iovec parts[] = {{(void*)magic, sizeof magic}, {page->records, page_size(table)}};
        const int file = open(name, O_WRONLY | O_CREAT, 0600);
        if (file < 0 || writev(file, parts, 2) != (ssize_t)(sizeof magic + page_size(table)) || close(file) != 0) {
            mvee_fail("cannot write %s: %s", name, strerror(errno));
        }
        page->changed = false;
    }
}

void table_unload(struct table* table) {
    while (table->page_count > 0) free(table->pages[--table->page_count].records);
    table->used = 0;
}

const void* table_find(const struct table* table, uint32_t id) {
    if (id == 0 || id > table_last(table)) return NULL;
    const void* record = place_of(table, id);
    return id_of(record) != 0 ? record : NULL;
}

const void* table_at(const struct table* table, uint32_t id) {
    const void* record = table_find(table, id);
    if (!record) mvee_fail("%s: record %u is missing", table->name, id);
    return record;
}

void* table_add(struct table* table) {
    uint32_t number = 0;
    while (number < table->page_count && table->pages[number].used == PAGE_RECORDS) number++;
    struct page* page = number < table->page_count ? &table->pages[number] : add_page(table);
    uint32_t id = number * PAGE_RECORDS + 1;
    while (id_of(place_of(table, id)) != 0) id++;
    page->used++;
    page->changed = true;
    table->used++;
    return memcpy(place_of(table, id), &id, sizeof id);
}

void* table_edit(struct table* table, const void* record) {
    page_of(table, record)->changed = true;
    return (void*)record;
}

void table_remove(struct table* table, const void* record) {
    page_of(table, record)->used--;
    table->used--;
    memset(table_edit(table, record), 0, table->record_size);
}
