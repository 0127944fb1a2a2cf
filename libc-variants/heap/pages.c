#include "libc-variants/heap/pages.h"

#include <errno.h>
#include <stdint.h>

#include "libc-variants/heap/segment.h"

enum { MAX_RETIRED = 16 };

static struct range {
    char* start;
    size_t size;
} retired[MAX_RETIRED];
static unsigned oldest_retired;

static char* map_inaccessible(char* at, size_t size) {
    char* start = mmap(at, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static void unmap(struct range range) {
    if (range.size) munmap(range.start, range.size);
}

static void replace_oldest_retired(struct range range) {
    unmap(retired[oldest_retired]);
    retired[oldest_retired] = range;
    oldest_retired = (oldest_retired + 1) % MAX_RETIRED;
}

char* __mvee_reserve_pages(size_t size, size_t alignment, size_t offset) {
    const size_t slack = alignment > PAGE ? alignment - PAGE : 0;
    char* start = map_inaccessible(NULL, size + slack);
    if (!start) {
        for (unsigned i = 0; i < MAX_RETIRED; ++i) replace_oldest_retired((struct range){0});
        start = map_inaccessible(NULL, size + slack);
        if (!start) return NULL;
    }
    const size_t head = -((uintptr_t)start + offset) & (alignment - 1);
    unmap((struct range){start, head});
    unmap((struct range){start + head + size, slack - head});
    return start + head;
}

void __mvee_retire_pages(char* start, size_t size) {
    const int saved_errno = errno; /* free() must keep it. */
    map_inaccessible(start, size);
    replace_oldest_retired((struct range){start, size});
    errno = saved_errno;
}
