// The objects on disk: numbered files that grow at the end. A later record replaces an earlier one of the same name.
#ifndef MVEE_OBJECTS_LOG_H
#define MVEE_OBJECTS_LOG_H

#include "index.h"

// Fills the index from the working directory. It passes over damage: the server's group has other copies.
void log_load(void);
void log_append(const struct entry* entry, struct span object);
// Replies with the object, or with nothing if its file has been cut short.
void log_reply(const struct slot* slot);
// A dropped object may come back at the next start, and is then dropped again.
void log_drop(struct slot* slot);
// Makes all that was appended durable. It first empties one file that is mostly dead, and tells whether there was one.
bool log_sync(void);

#endif
