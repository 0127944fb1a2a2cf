// The firewall's requests, which docs/firewall.md lays out. One that is malformed gets an empty reply.
#ifndef MVEE_FIREWALL_REQUESTS_H
#define MVEE_FIREWALL_REQUESTS_H

#include "../mvee_service.h"

void firewall_execute(const struct mvee_request* request);
// Declines a query whose mark this replica does not have.
bool firewall_read(const struct mvee_request* request);

#endif
