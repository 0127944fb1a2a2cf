// The procedures that find, remove, move and add the names of existing nodes.
#include "names.h"

#include "entries.h"
#include "results.h"
#include "rights.h"

static bool is_dots(struct span name) { return name.size <= 2 && memcmp(name.data, "..", name.size) == 0; }

enum status resolve(const struct user* user, const struct operand* where, const struct node** found) {
    const struct span name = where->name;
    if (where->node->type != DIRECTORY) return NOT_A_DIRECTORY;
    TRY(require_rights(user, where->node, MAY_EXECUTE));
    if (name.size > MAX_NAME_SIZE) return NAME_TOO_LONG;
    if (name.size == 0 || memchr(name.data, '/', name.size) || memchr(name.data, 0, name.size)) return INVALID;
    if (is_dots(name)) {
        *found = name.size == 1 ? where->node : node_at(where->node->parent);
    } else {
        const struct entry* entry = entry_named(where->node, name);
        *found = entry ? node_at(entry->node) : NULL;
    }
    return OK;
}

// As resolve, for a name that is to go.
static enum status resolve_entry(const struct user* user, const struct operand* where, const struct node** found) {
    TRY(resolve(user, where, found));
    return is_dots(where->name) ? INVALID : OK;
}

enum status require_new_name(const struct user* user, const struct operand* where) {
    const struct node* existing = NULL;
    TRY(resolve(user, where, &existing));
    if (existing) return EXISTS;
    TRY(require_rights(user, where->node, MAY_WRITE));
    return table_full(&entries) ? NO_SPACE : OK;
}

// Returns the directory, if it is this one or at most MAX_DEPTH - 1 levels above it, or else where the climb ended.
static const struct node* climb(const struct node* from, const struct node* directory) {
    for (int level = 1; level < MAX_DEPTH && from != directory && from->id != ROOT_ID; level++) {
        from = node_at(from->parent);
    }
    return from;
}

enum status require_depth(const struct node* parent) { return climb(parent, NULL)->id == ROOT_ID ? OK : NAME_TOO_LONG; }

enum status look_up(const struct call* call) {
    const struct node* node = NULL;
    TRY(resolve(&call->user, &call->operands[0], &node));
    if (!node) return NOT_FOUND;
    put_handle(node);
    put_optional_attributes(node);
    // With the directory's attributes, replicas would disagree, and the call be ordered, whenever it is being filled.
    put_word(false);
    return OK;
}

static enum status require_kind(const struct node* node, bool directory) {
    if (directory == (node->type == DIRECTORY)) return OK;
    return directory ? NOT_A_DIRECTORY : IS_A_DIRECTORY;
}

static enum status require_empty(const struct node* node) {
    return node->type == DIRECTORY && entry_after(node, 0) ? NOT_EMPTY : OK;
}

static enum status remove_name(const struct call* call, bool directory) {
    const struct operand* where = &call->operands[0];
    const struct node* node = NULL;
    TRY(resolve_entry(&call->user, where, &node));
    if (!node) return NOT_FOUND;
    TRY(require_removal(&call->user, where->node, node));
    TRY(require_kind(node, directory));
    TRY(require_empty(node));
    entry_remove(entry_named(where->node, where->name), call->now);
    put_change(where);
    return OK;
}

enum status remove_file(const struct call* call) { return remove_name(call, false); }
enum status remove_directory(const struct call* call) { return remove_name(call, true); }

// The checks come in Linux's order, so that a call with two faults gets the same error.
static enum status require_move(const struct call* call, const struct node* node, const struct node* replaced) {
    const struct user* user = &call->user;
    const struct node* from = call->operands[0].node;
    const struct node* to = call->operands[1].node;
    const bool directory = node->type == DIRECTORY;
    if (directory && climb(to, node) == node) return INVALID;
    if (replaced && climb(from, replaced) == replaced) return NOT_EMPTY;
    TRY(require_removal(user, from, node));
    TRY(replaced ? require_removal(user, to, replaced) : require_rights(user, to, MAY_WRITE));
    if (replaced) TRY(require_kind(replaced, directory));
    if (directory && from != to) {
        TRY(require_rights(user, node, MAY_WRITE));
        TRY(require_depth(to));
    }
    return replaced ? require_empty(replaced) : OK;
}

enum status rename_entry(const struct call* call) {
    const struct operand* from = &call->operands[0];
    const struct operand* to = &call->operands[1];
    const struct node* node = NULL;
    const struct node* replaced = NULL;
    TRY(resolve_entry(&call->user, from, &node));
    TRY(resolve_entry(&call->user, to, &replaced));
    if (!node) return NOT_FOUND;
    if (node != replaced) {
        TRY(require_move(call, node, replaced));
        entry_move(entry_named(from->node, from->name), to->node, to->name, call->now);
    }
    put_change(from);
    put_change(to);
    return OK;
}

enum status link_file(const struct call* call) {
    const struct node* node = call->operands[0].node;
    const struct operand* where = &call->operands[1];
    TRY(require_new_name(&call->user, where));
    if (node->type == DIRECTORY) return NOT_PERMITTED;
    if (node->links == MAX_LINKS) return TOO_MANY_LINKS;
    entry_add(where->node, where->name, node, call->now);
    put_optional_attributes(node);
    put_change(where);
    return OK;
}
