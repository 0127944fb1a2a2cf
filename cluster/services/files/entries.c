#include "entries.h"

#include <sys/param.h>

#include "content.h"
#include "index.h"

static int compare_names(const void* left, const void* right) {
    const struct entry* a = left;
    const struct entry* b = right;
    if (a->directory != b->directory) return compare_numbers(a->directory, b->directory);
    return a->name_size != b->name_size ? a->name_size - b->name_size : memcmp(a->name, b->name, a->name_size);
}

static int compare_cookies(const void* left, const void* right) {
    const struct entry* a = left;
    const struct entry* b = right;
    if (a->directory != b->directory) return compare_numbers(a->directory, b->directory);
    return compare_numbers(a->cookie, b->cookie);
}

struct table entries = {.name = "entries", .record_size = sizeof(struct entry), .limit = MAX_ENTRIES};
static struct index by_name = {.compare = compare_names};
static struct index by_cookie = {.compare = compare_cookies};

static void adopt(const void* record) {
    index_add(&by_name, record);
    index_add(&by_cookie, record);
}

void entries_load(void) { table_load(&entries, adopt); }

void entries_unload(void) {
    index_clear(&by_name);
    index_clear(&by_cookie);
    table_unload(&entries);
}

static void set_name(struct entry* entry, const struct node* directory, struct span name) {
    entry->directory = directory->id;
    entry->name_size = name.size;
    memcpy(entry->name, name.data, name.size);
}

const struct entry* entry_named(const struct node* directory, struct span name) {
    struct entry key;
    set_name(&key, directory, name);
    return index_find(&by_name, &key);
}

const struct entry* entry_after(const struct node* directory, uint64_t cookie) {
    if (cookie >= directory->last_cookie) return NULL;
    const struct entry key = {.directory = directory->id, .cookie = cookie + 1};
    const struct entry* found = index_at_or_after(&by_cookie, &key);
    return found && found->directory == directory->id ? found : NULL;
}

static struct entry* insert(const struct node* directory, struct span name) {
    struct entry* entry = table_add(&entries);
    set_name(entry, directory, name);
    entry->cookie = node_edit(directory)->last_cookie = MAX(directory->last_cookie, DOTS_COOKIE) + 1;
    adopt(entry);
    return entry;
}

static void erase(const struct entry* entry) {
    index_remove(&by_name, entry);
    index_remove(&by_cookie, entry);
    table_remove(&entries, entry);
}

// Counts an entry's link in or out.
static struct node* count_link(const struct entry* entry, int sign, uint64_t now) {
    struct node* directory = node_change(node_at(entry->directory), now);
    struct node* node = node_change(node_at(entry->node), now);
    directory->modified = now;
    node->links += sign;
    if (node->type == DIRECTORY) {
        node->links += sign;
        directory->links += sign;
        node->parent = directory->id;
    }
    return node;
}

static void drop_link(const struct entry* entry, uint64_t now) {
    const struct node* node = count_link(entry, -1, now);
    if (node->links > 0) return;
    content_resize(node, 0);
    table_remove(&nodes, node);
}

static void point(struct entry* entry, const struct node* node, uint64_t now) {
    entry->node = node->id;
    count_link(entry, 1, now);
}

void entry_add(const struct node* directory, struct span name, const struct node* node, uint64_t now) {
    point(insert(directory, name), node, now);
}

void entry_remove(const struct entry* entry, uint64_t now) {
    drop_link(entry, now);
    erase(entry);
}

void entry_move(const struct entry* entry, const struct node* directory, struct span name, uint64_t now) {
    const struct node* node = count_link(entry, -1, now);
    erase(entry);
    // A replaced name keeps its cookie, so that a listing under way shows it once.
    const struct entry* replaced = entry_named(directory, name);
    if (replaced) drop_link(replaced, now);
    point(replaced ? table_edit(&entries, replaced) : insert(directory, name), node, now);
}
