// Decides a packet's fate, and what it does to its connection.
#ifndef MVEE_FIREWALL_TRACKING_H
#define MVEE_FIREWALL_TRACKING_H

#include "table.h"

// Only a new connection waits for the order. Every later change affects just how long a connection is kept.
enum action : uint8_t { DROP, PASS, PASS_THEN_ORDER, ORDER_FIRST };

// Changes nothing. For the last two actions, fills in the connection as it should become, a new one with born at 0.
enum action judge(const struct packet* packet, const struct connection* known, int64_t time, struct connection* next);

#endif
