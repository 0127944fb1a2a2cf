#include "nodes.h"

#include <sys/param.h>

struct table nodes = {.name = "nodes", .record_size = sizeof(struct node), .limit = MAX_NODES};

// A restart finds it again, because whatever removes a node also changes a directory.
static uint64_t last_change;

static void adopt(const void* record) { last_change = MAX(last_change, ((const struct node*)record)->changed); }

void nodes_load(void) {
    table_load(&nodes, adopt);
    if (nodes.used > 0) return;
    *(struct node*)table_add(&nodes) =
        (struct node){.id = ROOT_ID, .type = DIRECTORY, .mode = S_ISVTX | 0777, .links = 2, .parent = ROOT_ID};
}

void nodes_unload(void) {
    table_unload(&nodes);
    last_change = 0;
}

uint64_t next_time(int64_t agreed_milliseconds) {
    return MAX((uint64_t)agreed_milliseconds * (NANOSECONDS / 1000), last_change + 1);
}

struct node* node_change(const struct node* node, uint64_t now) {
    struct node* edited = node_edit(node);
    edited->changed = last_change = now;
    return edited;
}
