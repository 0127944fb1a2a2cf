// The marks, and the file that holds them with the rules and the connections.
#ifndef MVEE_FIREWALL_STATE_H
#define MVEE_FIREWALL_STATE_H

#include "../bytes.h"

enum { KEPT_MARKS = 1024 };

// Names a point in the order. A replica that has a mark has executed the same requests before it: the tag is the
// request's random value, which tells a committed block from its rivals.
struct mark {
    uint64_t number;
    int64_t time;
    uint64_t tag;
};

extern struct history {
    uint64_t latest;      // the number of the latest mark; the first is 1
    uint64_t rules_born;  // the number of the first mark that covers the rules
    struct mark marks[KEPT_MARKS];
} history;

void state_load(void);
void state_flush(int64_t time);

#endif
