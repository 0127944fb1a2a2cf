// Numbered records of one size. They lie in memory as in their files, so a flush writes only the pages that changed.
// A record has no padding, and begins with its number: 32 bits, from 1, or 0 where the place is free.
#ifndef MVEE_FILES_TABLE_H
#define MVEE_FILES_TABLE_H

#include "../bytes.h"

enum { PAGE_RECORDS = 512, MAX_PAGES = 2048 };

struct page {
    unsigned char* records;
    uint32_t used;
    bool changed;
};

struct table {
    const char* name;
    size_t record_size;
    uint32_t limit;  // a multiple of PAGE_RECORDS
    uint32_t used;
    uint32_t page_count;
    struct page pages[MAX_PAGES];
};

// Calls adopt with each record, in the order of their numbers.
void table_load(struct table* table, void (*adopt)(const void* record));
void table_flush(struct table* table);
// Frees the memory, and leaves the files.
void table_unload(struct table* table);

// Returns null if there is no such record.
const void* table_find(const struct table* table, uint32_t id);
// For a number that another record gives.
const void* table_at(const struct table* table, uint32_t id);
// Takes the lowest free number, so that a restarted service takes the same one. The record never moves.
void* table_add(struct table* table);
// The only way to change a record.
void* table_edit(struct table* table, const void* record);
void table_remove(struct table* table, const void* record);

static inline bool table_full(const struct table* table) { return table->used == table->limit; }
static inline uint32_t table_last(const struct table* table) { return table->page_count * PAGE_RECORDS; }

#endif
