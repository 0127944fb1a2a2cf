// The procedures for owners, modes, sizes and times.
#include "attributes.h"

#include "content.h"
#include "results.h"
#include "rights.h"

enum { ACCESS_READ = 1, ACCESS_LOOKUP = 2, ACCESS_MODIFY = 4, ACCESS_EXTEND = 8, ACCESS_DELETE = 16, ACCESS_RUN = 32 };

enum status get_attributes(const struct call* call) {
    put_attributes(call->operands[0].node);
    return OK;
}

enum status check_access(const struct call* call) {
    const struct node* node = call->operands[0].node;
    const struct user* user = &call->user;
    const bool directory = node->type == DIRECTORY;
    uint32_t granted = has_rights(user, node, MAY_READ) ? ACCESS_READ : 0;
    if (has_rights(user, node, MAY_EXECUTE)) granted |= directory ? ACCESS_LOOKUP : ACCESS_RUN;
    if (has_rights(user, node, directory ? MAY_WRITE | MAY_EXECUTE : MAY_WRITE)) {
        granted |= ACCESS_MODIFY | ACCESS_EXTEND | (directory ? ACCESS_DELETE : 0);
    }
    put_optional_attributes(node);
    put_word(granted & call->count);
    return OK;
}

// A client that writes to another's set-user file first takes that bit away itself.
static bool only_drops_privileges(const struct user* user, const struct node* node, uint32_t mode) {
    struct node after = *node;
    drop_privileges(user, &after);
    return node->type == REGULAR && mode != node->mode && mode == after.mode && has_rights(user, node, MAY_WRITE);
}

static enum status require_settings(const struct user* user, const struct node* node, const struct settings* wanted) {
    if (wanted->size.given) TRY(require_content(user, node, MAY_WRITE));
    if (is_root(user)) return OK;
    if (wanted->uid.given && wanted->uid.value != node->uid) return NOT_PERMITTED;
    if (wanted->gid.given && wanted->gid.value != node->gid && !in_group(user, wanted->gid.value)) return NOT_PERMITTED;
    if (controls(user, node)) return OK;
    if (wanted->uid.given || wanted->gid.given) return NOT_PERMITTED;
    if (wanted->mode.given && !only_drops_privileges(user, node, wanted->mode.value)) return NOT_PERMITTED;
    if (wanted->accessed.source == CLIENT_TIME || wanted->modified.source == CLIENT_TIME) return NOT_PERMITTED;
    const bool touches = wanted->accessed.source == SERVER_TIME || wanted->modified.source == SERVER_TIME;
    return touches ? require_rights(user, node, MAY_WRITE) : OK;
}

void note_modified(const struct call* call, const struct node* file) {
    struct node* edited = node_change(file, call->now);
    edited->modified = call->now;
    if (!is_root(&call->user)) drop_privileges(&call->user, edited);
}

enum status apply_settings(const struct call* call, const struct node* node, const struct settings* settings) {
    TRY(require_settings(&call->user, node, settings));
    if (!settings->mode.given && !settings->uid.given && !settings->gid.given && !settings->size.given &&
        settings->accessed.source == KEEP_TIME && settings->modified.source == KEEP_TIME) {
        return OK;
    }
    struct node* edited = node_change(node, call->now);
    if (node->type == REGULAR) edited->verifier = 0;
    if (settings->size.given) {
        content_resize(node, settings->size.value);
        note_modified(call, node);
    }
    if ((settings->uid.given || settings->gid.given) && node->type != DIRECTORY) drop_privileges(&call->user, edited);
    if (settings->uid.given) edited->uid = settings->uid.value;
    if (settings->gid.given) edited->gid = settings->gid.value;
    if (settings->mode.given && node->type != SYMLINK) {
        edited->mode = settings->mode.value & (in_group(&call->user, node->gid) ? ~0 : ~S_ISGID);
    }
    if (settings->accessed.source != KEEP_TIME) edited->accessed = settings->accessed.value;
    if (settings->modified.source != KEEP_TIME) edited->modified = settings->modified.value;
    return OK;
}

enum status set_attributes(const struct call* call) {
    const struct operand* target = &call->operands[0];
    const struct setting* expected = &call->expected_change_time;
    if (expected->given && expected->value != target->node->changed) return CHANGED_MEANWHILE;
    TRY(apply_settings(call, target->node, &call->settings));
    put_change(target);
    return OK;
}
