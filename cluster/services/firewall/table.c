#include "table.h"

#include <search.h>

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE };
// Traffic renews a connection only this often in each timeout, since every renewal is ordered.
enum { RENEWALS = 8 };
enum { BUCKETS = MAX_CONNECTIONS / 2 };

static const struct {
    int64_t timeout;
    bool renewable;
    bool expendable;
} phases[PHASE_COUNT] = {
    [OPENING] = {.timeout = MINUTE, .expendable = true},
    [ESTABLISHED] = {.timeout = 24 * HOUR, .renewable = true},
    [HALF_CLOSED] = {.timeout = 15 * MINUTE, .renewable = true},
    [CLOSED] = {.timeout = 2 * MINUTE, .expendable = true},
    [RESET] = {.timeout = 10 * SECOND, .expendable = true},
    [EXCHANGE] = {.timeout = 30 * SECOND, .renewable = true, .expendable = true},
    [STREAM] = {.timeout = 3 * MINUTE, .renewable = true},
};

struct item {
    struct connection connection;  // first, so that an item's address is its tuple's
    struct item* older;
    struct item* newer;
};

static struct list {
    struct item* oldest;
    struct item* newest;
    uint32_t count;
} lists[PHASE_COUNT];

// Each bucket is a balanced tree, so that even a replica that knows the seed cannot make the table slow.
static void* buckets[BUCKETS];
static uint32_t total;

uint64_t table_seed;

uint64_t table_hash(const struct tuple* tuple) {
    uint32_t words[sizeof *tuple / sizeof(uint32_t)];
    memcpy(words, tuple, sizeof words);
    uint64_t hash = table_seed;
    for (size_t index = 0; index < sizeof words / sizeof *words; index++) {
        const unsigned __int128 product = (unsigned __int128)(hash ^ words[index]) * 0x9e3779b97f4a7c15;
        hash = product ^ product >> 64;
    }
    return hash;
}

static void** bucket_of(const struct tuple* tuple) { return &buckets[table_hash(tuple) % BUCKETS]; }

static int compare(const void* left, const void* right) { return memcmp(left, right, sizeof(struct tuple)); }

static struct item* find(const struct tuple* tuple) {
    struct item** node = tfind(tuple, bucket_of(tuple), compare);
    return node ? *node : nullptr;
}

const struct connection* table_find(const struct tuple* tuple) { return (const struct connection*)find(tuple); }

static void link_newest(struct item* item) {
    struct list* list = &lists[item->connection.phase];
    item->older = list->newest;
    item->newer = nullptr;
    *(list->newest ? &list->newest->newer : &list->oldest) = item;
    list->newest = item;
    list->count++;
}

static void unlink_item(struct item* item) {
    struct list* list = &lists[item->connection.phase];
    *(item->older ? &item->older->newer : &list->oldest) = item->newer;
    *(item->newer ? &item->newer->older : &list->newest) = item->older;
    list->count--;
}

static void forget(struct item* item) {
    tdelete(item, bucket_of(&item->connection.tuple), compare);
    unlink_item(item);
    free(item);
    total--;
}

static struct item* oldest_expendable(void) {
    struct item* found = nullptr;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        struct item* oldest = phases[phase].expendable ? lists[phase].oldest : nullptr;
        if (oldest && (!found || oldest->connection.renewed < found->connection.renewed)) found = oldest;
    }
    return found;
}

bool table_has_room(void) { return total < MAX_CONNECTIONS || oldest_expendable(); }

static void add(const struct connection* connection) {
    if (total == MAX_CONNECTIONS) forget(oldest_expendable());
    struct item* item = reallocate(nullptr, sizeof *item);
    item->connection = *connection;
    if (!tsearch(item, bucket_of(&connection->tuple), compare)) mvee_fail("out of memory");
    link_newest(item);
    total++;
}

void table_put(const struct connection* connection) {
    struct item* item = find(&connection->tuple);
    if (!item) {
        add(connection);
        return;
    }
    const bool moves = item->connection.phase != connection->phase || item->connection.renewed != connection->renewed;
    if (moves) unlink_item(item);
    item->connection = *connection;
    if (moves) link_newest(item);
}

static int64_t renewal_interval(enum phase phase) {
    return phases[phase].renewable ? phases[phase].timeout / RENEWALS : 0;
}

bool table_wants_renewal(const struct connection* connection, int64_t time) {
    return phases[connection->phase].renewable && connection->renewed <= time - renewal_interval(connection->phase);
}

void table_expire(int64_t time) {
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        const int64_t limit = time - phases[phase].timeout - renewal_interval(phase);
        while (lists[phase].oldest && lists[phase].oldest->connection.renewed <= limit) forget(lists[phase].oldest);
    }
}

uint32_t table_count(enum phase phase) { return lists[phase].count; }

void table_save(struct buffer* into) {
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        for (const struct item* item = lists[phase].oldest; item; item = item->newer) {
            append(into, &item->connection, sizeof item->connection);
        }
    }
}

bool table_restore(struct span saved) {
    for (struct connection connection; take_value(&saved, &connection, sizeof connection);) {
        if (connection.phase >= PHASE_COUNT || total == MAX_CONNECTIONS) return false;
        table_put(&connection);
    }
    return saved.size == 0;
}
