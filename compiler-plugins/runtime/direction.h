/* Which way this variant runs. */
#pragma once

#include <stdint.h>

/* All ones in a reversed variant, zero in a forward one. The linker makes it an alias of a constant in direction.c. */
extern const intptr_t __mvee_direction __attribute__((visibility("hidden")));
