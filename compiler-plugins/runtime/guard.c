#include <sys/mman.h>

enum { PAGE = 4096 };

/* Zeroed globals follow the initialised ones in every variant, so reversing each group cannot separate the two. The
 * linker puts this section between them. It stays readable for garbage collectors. */
__attribute__((section(".mvee.guard"), aligned(PAGE))) static char guard[PAGE];

__attribute__((constructor(101))) static void protect_guard(void) { mprotect(guard, sizeof guard, PROT_READ); }
