// The procedures that make nodes.
#include "attributes.h"
#include "content.h"
#include "entries.h"
#include "names.h"
#include "results.h"
#include "rights.h"

enum { MAX_TARGET_SIZE = 4095 };

static uint32_t first_mode(const struct call* call, enum type type) {
    const struct node* directory = call->operands[0].node;
    const struct setting* mode = &call->settings.mode;
    if (type == SYMLINK) return 0777;
    if (type == DIRECTORY) return (mode->given ? mode->value & (S_ISVTX | 0777) : 0700) | (directory->mode & S_ISGID);
    if (!mode->given) return 0600;
    const bool foreign_group = directory->mode & S_ISGID && !in_group(&call->user, directory->gid);
    return foreign_group && mode->value & S_IXGRP ? mode->value & ~S_ISGID : mode->value;
}

static enum status put_created(const struct call* call, const struct node* node) {
    put_optional_handle(node);
    put_optional_attributes(node);
    put_change(&call->operands[0]);
    return OK;
}

static enum status make(const struct call* call, enum type type) {
    const struct operand* where = &call->operands[0];
    const struct settings* settings = &call->settings;
    const struct user* user = &call->user;
    TRY(require_new_name(user, where));
    if (type == DIRECTORY) TRY(require_depth(where->node));
    if (is_device(type) && !is_root(user)) return NOT_PERMITTED;
    if (table_full(&nodes) || (type == SYMLINK && content_free_blocks() == 0)) return NO_SPACE;

    struct node* node = table_add(&nodes);
    node->type = type;
    node->tag = call->tag;
    node->mode = first_mode(call, type);
    // As Linux's server does, it passes over an owner that an ordinary user asks for.
    node->uid = is_root(user) && settings->uid.given ? settings->uid.value : user->uid;
    node->gid = where->node->mode & S_ISGID ? where->node->gid : user->gid;
    if (is_root(user) && settings->gid.given) node->gid = settings->gid.value;
    node->accessed = settings->accessed.source == CLIENT_TIME ? settings->accessed.value : call->now;
    node->modified = settings->modified.source == CLIENT_TIME ? settings->modified.value : call->now;
    if (type == REGULAR) {
        node->size = settings->size.value;
        node->verifier = call->verifier;
    }
    if (is_device(type)) node->device = call->device;
    if (type == SYMLINK) content_write(node, 0, call->data);
    entry_add(where->node, where->name, node, call->now);
    return put_created(call, node);
}

enum status create_file(const struct call* call) {
    const struct node* existing = NULL;
    TRY(resolve(&call->user, &call->operands[0], &existing));
    if (!existing) return make(call, REGULAR);
    if (existing->type != REGULAR || call->kind == GUARDED) return EXISTS;
    if (call->kind == EXCLUSIVE) {
        // The same call again, whose reply was lost.
        const bool repeated = call->verifier != 0 && existing->verifier == call->verifier && existing->size == 0;
        return repeated && controls(&call->user, existing) ? put_created(call, existing) : EXISTS;
    }
    // This is an open, so the owner too needs the right.
    if (call->settings.size.given) TRY(require_rights(&call->user, existing, MAY_WRITE));
    TRY(apply_settings(call, existing, &(struct settings){.size = call->settings.size}));
    return put_created(call, existing);
}

enum status make_directory(const struct call* call) { return make(call, DIRECTORY); }
enum status make_special(const struct call* call) { return make(call, call->kind); }

enum status make_symlink(const struct call* call) {
    if (call->data.size > MAX_TARGET_SIZE) return NAME_TOO_LONG;
    if (call->data.size == 0 || memchr(call->data.data, 0, call->data.size)) return INVALID;
    return make(call, SYMLINK);
}
