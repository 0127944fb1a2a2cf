// Files, directories and the rest, without their names and contents.
#ifndef MVEE_FILES_NODES_H
#define MVEE_FILES_NODES_H

#include <sys/stat.h>

#include "table.h"

enum { ROOT_ID = 1, MAX_NODES = 1 << 19, NANOSECONDS = 1000000000 };

// As NFS numbers them.
enum type { REGULAR = 1, DIRECTORY, BLOCK_DEVICE, CHARACTER_DEVICE, SYMLINK, SOCKET, FIFO };

struct node {
    uint32_t id;
    uint32_t type;
    uint64_t tag;  // random, and part of the handle: the next node with this number has another
    uint32_t mode;
    uint32_t links;
    uint32_t uid;
    uint32_t gid;
    uint64_t size;
    uint64_t accessed;  // Unix nanoseconds
    uint64_t modified;
    uint64_t changed;
    uint32_t blocks;
    uint32_t parent;  // of a directory
    union {
        uint64_t verifier;     // of a regular file, from its exclusive creation until its attributes are set
        uint64_t last_cookie;  // of a directory
        uint64_t device;
    };
};

_Static_assert(sizeof(struct node) == 80, "padding would differ between variants");

extern struct table nodes;

void nodes_load(void);
void nodes_unload(void);

static inline bool is_device(uint32_t type) { return type == BLOCK_DEVICE || type == CHARACTER_DEVICE; }
static inline const struct node* node_at(uint32_t id) { return table_at(&nodes, id); }
static inline struct node* node_edit(const struct node* node) { return table_edit(&nodes, node); }

// The agreed time, or just after the last change. Clients tell by the times whether what they have cached is current,
// so two changes in one millisecond must not get the same.
uint64_t next_time(int64_t agreed_milliseconds);
// Sets the time of the last change, and returns the node for editing.
struct node* node_change(const struct node* node, uint64_t now);

#endif
