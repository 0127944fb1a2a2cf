// Who may do what, by Linux's rules.
#ifndef MVEE_FILES_RIGHTS_H
#define MVEE_FILES_RIGHTS_H

#include "call.h"

enum right { MAY_EXECUTE = 1, MAY_WRITE = 2, MAY_READ = 4 };

static inline bool is_root(const struct user* user) { return user->uid == 0; }
static inline bool controls(const struct user* user, const struct node* node) {
    return is_root(user) || user->uid == node->uid;
}

// Root is in every group.
bool in_group(const struct user* user, uint32_t gid);
bool has_rights(const struct user* user, const struct node* node, unsigned rights);
enum status require_rights(const struct user* user, const struct node* node, unsigned rights);
// For a regular file's bytes, which any one of the rights opens. The owner needs none: NFS has no open, and the
// client may have opened the file before its mode was changed.
enum status require_content(const struct user* user, const struct node* node, unsigned rights);
enum status require_removal(const struct user* user, const struct node* directory, const struct node* node);
// Takes the set-user and set-group bits from a file that gets another content or owner.
void drop_privileges(const struct user* user, struct node* node);

#endif
