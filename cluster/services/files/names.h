#ifndef MVEE_FILES_NAMES_H
#define MVEE_FILES_NAMES_H

#include "call.h"

// It bounds the search for a loop when a directory is moved.
enum { MAX_DEPTH = 1024 };

// Finds what a name in a directory stands for, or null.
enum status resolve(const struct user* user, const struct operand* where, const struct node** found);
// Checks that the name is free, and that the user may add it.
enum status require_new_name(const struct user* user, const struct operand* where);
// Checks that a directory may be put into this one.
enum status require_depth(const struct node* parent);

#endif
