/* What compiled code and the run-time agree on about the reverse stack.
 *
 * An object that might overflow keeps its place in the ordinary frame. A forward variant uses that place. A reversed
 * variant uses its reflection in a second region, the mirror, where frames and objects run the other way. So an
 * object's address is a function of the stack pointer alone, and there is no second pointer for longjmp, exceptions
 * or a switch of stacks to restore.
 *
 * Each granule of the address space has a rule. For an object of even size:
 *
 *     address = ((place + size / 2 + rule) ^ (rule >> 63)) - 1 - size / 2
 *
 * The rule 1 yields `place`, and the rule -axis - 2 yields `axis - place - size`. */
#pragma once

#include <stdint.h>

enum {
    MVEE_GRANULE_BITS = 26,
    MVEE_RULE_IN_PLACE = 1,
    /* A rule also holds for this many bytes on both sides of its granule, as frames straddle the borders. */
    MVEE_MIRROR_REACH = 16 << 20,
};

/* `int64_t table[]`, indexed by granule. Zero stands for a rule that must be asked for. */
#define MVEE_RULES_SYMBOL "__mvee_stack_rules"
/* `int64_t find(uintptr_t place)`, with the calling convention preserve_most. */
#define MVEE_FIND_RULE_SYMBOL "__mvee_find_stack_rule"
