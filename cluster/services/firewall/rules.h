// The rules, in the form that internal/firewall/rules compiles them to.
//
// A rule is a byte of flags, then for each field a 32-bit length and that many bytes of ranges. A range is its first
// and last value, of 16 big-endian bytes each. A field's ranges ascend; with none, it matches everything.
#ifndef MVEE_FIREWALL_RULES_H
#define MVEE_FIREWALL_RULES_H

#include "packet.h"

// Replaces the rules, or returns false and keeps them.
bool rules_replace(struct span compiled);
struct span rules_compiled(void);
uint32_t rules_count(void);
// The first rule that matches decides. With none, the packet is dropped.
bool rules_pass(const struct packet* packet, bool established);

#endif
