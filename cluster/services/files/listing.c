// The procedures that list a directory.
#include <sys/param.h>

#include "entries.h"
#include "results.h"
#include "rights.h"

// What follows the last item: the end of the list, and whether it is the end of the directory.
enum { TRAILER_SIZE = 8 };

struct item {
    uint64_t cookie;
    struct span name;
    const struct node* node;  // null after the last one
};

static struct item item_after(const struct node* directory, uint64_t cookie) {
    if (cookie < DOTS_COOKIE) {
        const struct span dots = {(const unsigned char*)"..", cookie + 1};
        return (struct item){cookie + 1, dots, cookie == 0 ? directory : node_at(directory->parent)};
    }
    const struct entry* entry = entry_after(directory, cookie);
    if (!entry) return (struct item){0};
    return (struct item){entry->cookie, {entry->name, entry->name_size}, node_at(entry->node)};
}

static void put_name(const struct item* item) {
    put_word(true);
    put_long(item->node->id);
    memcpy(put_opaque(item->name.size), item->name.data, item->name.size);
    put_long(item->cookie);
}

static void put_details(const struct item* item) {
    put_name(item);
    put_optional_attributes(item->node);
    put_optional_handle(item->node);
}

static void put_no_details(const struct item* item) {
    put_name(item);
    put_word(false);
    put_word(false);
}

static enum status list(const struct call* call, void (*put_item)(const struct item*)) {
    const struct node* directory = call->operands[0].node;
    if (directory->type != DIRECTORY) return NOT_A_DIRECTORY;
    TRY(require_rights(&call->user, directory, MAY_READ));
    const size_t limit = MIN(call->count, MAX_READ_SIZE);
    put_optional_attributes(directory);
    put_long(0);  // cookies never expire, so they need no verifier
    const size_t start = results.size;
    struct item item = item_after(directory, call->offset);
    for (; item.node; item = item_after(directory, item.cookie)) {
        const size_t before = results.size;
        put_item(&item);
        if (results.size + TRAILER_SIZE > limit) {
            results.size = before;
            break;
        }
    }
    if (item.node && results.size == start) return TOO_SMALL;
    put_word(false);
    put_word(!item.node);
    return OK;
}

enum status list_names(const struct call* call) { return list(call, put_name); }

// Handles would let in a user who may read the directory and not search it.
enum status list_with_attributes(const struct call* call) {
    return list(call, has_rights(&call->user, call->operands[0].node, MAY_EXECUTE) ? put_details : put_no_details);
}
