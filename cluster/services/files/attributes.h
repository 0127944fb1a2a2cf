#ifndef MVEE_FILES_ATTRIBUTES_H
#define MVEE_FILES_ATTRIBUTES_H

#include "call.h"

// Applies all of the settings, or none if the user may not.
enum status apply_settings(const struct call* call, const struct node* node, const struct settings* settings);
// Follows a change of a file's content.
void note_modified(const struct call* call, const struct node* file);

#endif
