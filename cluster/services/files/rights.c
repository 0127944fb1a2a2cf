#include "rights.h"

bool in_group(const struct user* user, uint32_t gid) {
    for (uint32_t index = 0; index < user->group_count; index++) {
        if (user->groups[index] == gid) return true;
    }
    return user->gid == gid || is_root(user);
}

static unsigned rights_to(const struct user* user, const struct node* node) {
    if (is_root(user)) return MAY_READ | MAY_WRITE | (node->type == DIRECTORY || node->mode & 0111 ? MAY_EXECUTE : 0);
    if (user->uid == node->uid) return node->mode >> 6;
    return in_group(user, node->gid) ? node->mode >> 3 : node->mode;
}

bool has_rights(const struct user* user, const struct node* node, unsigned rights) {
    return (rights_to(user, node) & rights) == rights;
}

enum status require_rights(const struct user* user, const struct node* node, unsigned rights) {
    return has_rights(user, node, rights) ? OK : ACCESS_DENIED;
}

enum status require_content(const struct user* user, const struct node* node, unsigned rights) {
    if (node->type != REGULAR) return node->type == DIRECTORY ? IS_A_DIRECTORY : INVALID;
    return controls(user, node) || rights_to(user, node) & rights ? OK : ACCESS_DENIED;
}

enum status require_removal(const struct user* user, const struct node* directory, const struct node* node) {
    TRY(require_rights(user, directory, MAY_WRITE));
    return directory->mode & S_ISVTX && !controls(user, directory) && !controls(user, node) ? NOT_PERMITTED : OK;
}

void drop_privileges(const struct user* user, struct node* node) {
    node->mode &= ~S_ISUID;
    if (node->mode & S_IXGRP || !in_group(user, node->gid)) node->mode &= ~S_ISGID;
}
