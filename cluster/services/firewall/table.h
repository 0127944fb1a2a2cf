// The connections: trees for finding them, and for each phase a list in the order in which they will time out.
#ifndef MVEE_FIREWALL_TABLE_H
#define MVEE_FIREWALL_TABLE_H

#include "packet.h"

enum { MAX_CONNECTIONS = 1 << 17 };

enum phase : uint8_t { OPENING, ESTABLISHED, HALF_CLOSED, CLOSED, RESET, EXCHANGE, STREAM, PHASE_COUNT };

// PROVEN: TCP's opener has acknowledged the answer, so its address is not forged.
enum contact : uint8_t { UNANSWERED, ANSWERED, PROVEN };

// It is saved as it lies in memory, so it has no padding.
struct connection {
    struct tuple tuple;
    uint32_t answer_sequence;  // of the answering end's latest segment, while the connection opens
    int64_t renewed;           // agreed time
    uint64_t born;             // the number of the first mark that covers it
    enum phase phase;
    enum contact contact;
    uint8_t opener;     // an index into tuple.ends
    uint8_t finished;   // a bit for each end that has sent a FIN
    uint32_t resetter;  // the end that sent a RST, in that phase
};
static_assert(sizeof(struct connection) == 72);

// Set once, before the first connection. Outsiders cannot then choose tuples that share a hash.
extern uint64_t table_seed;

uint64_t table_hash(const struct tuple* tuple);
const struct connection* table_find(const struct tuple* tuple);
// Whether there is a free place, or a connection that may be pushed out.
bool table_has_room(void);
// Adds or replaces a connection. A new one needs room.
void table_put(const struct connection* connection);
// Whether a packet must now renew the connection, for it to outlast that packet by its whole timeout.
bool table_wants_renewal(const struct connection* connection, int64_t time);
void table_expire(int64_t time);
uint32_t table_count(enum phase phase);

void table_save(struct buffer* into);
// Fills an empty table from what was saved. Returns false if that is malformed.
bool table_restore(struct span saved);

#endif
