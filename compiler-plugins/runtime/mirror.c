/* Gives each granule that holds a stack a mirror, when a frame first asks for it. A forward variant never touches its
 * mirrors, but maps them all the same, as the variants must make equal system calls. */
#include "compiler-plugins/runtime/mirror.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#include "compiler-plugins/runtime/direction.h"

enum {
    PAGE = 4096,
    ADDRESS_BITS = 47,
    GRANULE_SIZE = 1 << MVEE_GRANULE_BITS,
    MIRROR_SIZE = GRANULE_SIZE + 2 * MVEE_MIRROR_REACH,
    MAX_MIRRORS = 8192,
};

struct mirror {
    _Atomic uintptr_t start;
    int64_t rule;
};

extern char __ehdr_start[], _end[];

_Atomic int64_t rules[1 << (ADDRESS_BITS - MVEE_GRANULE_BITS)] __asm__(MVEE_RULES_SYMBOL);
__attribute__((preserve_most)) int64_t find_rule(uintptr_t place) __asm__(MVEE_FIND_RULE_SYMBOL);

static struct mirror mirrors[MAX_MIRRORS];
static atomic_size_t mirror_count;
static uintptr_t globals_granule; /* Ends with the image, and has any alignment. */
static int64_t globals_rule;      /* Zero until libc is ready for system calls. */

/* Takes no lock, because any function may get here, in a signal handler too. */
static int64_t map_mirror(uintptr_t granule) {
    const size_t index = atomic_fetch_add(&mirror_count, 1);
    if (index >= MAX_MIRRORS) return MVEE_RULE_IN_PLACE;

    const int saved_errno = errno;
    void* start =
        mmap(NULL, MIRROR_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    errno = saved_errno;
    if (start == MAP_FAILED) return MVEE_RULE_IN_PLACE;

    const int64_t axis = granule + GRANULE_SIZE + (uintptr_t)start + MVEE_MIRROR_REACH;
    mirrors[index].rule = __mvee_direction ? -axis - 2 : MVEE_RULE_IN_PLACE;
    mirrors[index].start = (uintptr_t)start;
    return mirrors[index].rule;
}

static const struct mirror* mirror_around(uintptr_t address) {
    for (size_t i = 0; i < mirror_count && i < MAX_MIRRORS; ++i) {
        const uintptr_t start = mirrors[i].start;
        if (start && address - start < MIRROR_SIZE) return &mirrors[i];
    }
    return NULL;
}

static bool is_global(uintptr_t address) { return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_end; }

int64_t find_rule(uintptr_t place) {
    if (!globals_rule) return MVEE_RULE_IN_PLACE;

    /* A stack that is a global or a local array lies in different granules in different variants. It must neither
     * cause a mapping nor fill the table, or the variants would map their mirrors at different moments. */
    if (is_global(place)) return place - globals_granule < GRANULE_SIZE ? globals_rule : MVEE_RULE_IN_PLACE;
    const struct mirror* around = mirror_around(place);
    if (around) return around->rule; /* Reflects back into the array's unused place. */

    const int64_t rule = map_mirror(place & -(uintptr_t)GRANULE_SIZE);
    rules[place >> MVEE_GRANULE_BITS] = rule;
    return rule;
}

__attribute__((constructor(101))) static void start_mirroring(void) {
    globals_granule = ((uintptr_t)_end - GRANULE_SIZE + PAGE) & -(uintptr_t)PAGE;
    globals_rule = map_mirror(globals_granule);
}
