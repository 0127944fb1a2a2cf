// The names in directories. An entry keeps its cookie for life, so a listing can go on while the directory changes.
#ifndef MVEE_FILES_ENTRIES_H
#define MVEE_FILES_ENTRIES_H

#include "nodes.h"

enum { MAX_NAME_SIZE = 255, MAX_ENTRIES = MAX_NODES };
// "." and ".." have the cookies up to this one, and no entries.
enum { DOTS_COOKIE = 2 };

struct entry {
    uint32_t id;
    uint32_t directory;
    uint64_t cookie;
    uint64_t node;
    uint8_t name_size;
    unsigned char name[MAX_NAME_SIZE];
};

extern struct table entries;

void entries_load(void);
void entries_unload(void);

// These two return null if there is none.
const struct entry* entry_named(const struct node* directory, struct span name);
const struct entry* entry_after(const struct node* directory, uint64_t cookie);

// These keep the nodes' counts of links and times, and free a node with its last name.
void entry_add(const struct node* directory, struct span name, const struct node* node, uint64_t now);
void entry_remove(const struct entry* entry, uint64_t now);
// Replaces the entry that has the new name, if there is one.
void entry_move(const struct entry* entry, const struct node* directory, struct span name, uint64_t now);

#endif
