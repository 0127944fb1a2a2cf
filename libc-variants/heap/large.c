#include "libc-variants/heap/large.h"

#include <errno.h>
#include <stdint.h>

#include "libc-variants/heap/misuse.h"
#include "libc-variants/heap/pages.h"
#include "libc-variants/heap/segment.h"

/* A guard page and the header's page precede the object. */
enum { LEAD = 2 * PAGE };

struct header {
    size_t size, limit;
    void* object; /* An underflow destroys this first, and no one value is right in two variants. */
};

static size_t whole_pages(size_t size) { return (size + PAGE - 1) & -(size_t)PAGE; }

static struct header* header_of(void* object) {
    struct header* header = (struct header*)object - 1;
    if ((uintptr_t)object % PAGE != 0 || header->object != object) stop_for_misuse();
    return header;
}

void* __mvee_allocate_large(size_t alignment, size_t size, size_t limit) {
    if (size >> ADDRESS_BITS || alignment >> ADDRESS_BITS) {
        errno = ENOMEM;
        return NULL;
    }
    size = whole_pages(size);
    limit = whole_pages(limit);
    char* start = __mvee_reserve_pages(LEAD + limit + PAGE, alignment, LEAD);
    if (!start) return NULL;
    char* object = start + LEAD;
    if (!open_pages(object - PAGE, PAGE + size)) {
        munmap(start, LEAD + limit + PAGE);
        return NULL;
    }
    ((struct header*)object)[-1] = (struct header){.size = size, .limit = limit, .object = object};
    return object;
}

bool __mvee_resize_large(void* object, size_t size) {
    struct header* header = header_of(object);
    if (size > header->limit || size < header->size / 2) return false;
    size = whole_pages(size);
    if (size <= header->size) return true;
    if (!open_pages((char*)object + header->size, size - header->size)) return false;
    header->size = size;
    return true;
}

void __mvee_free_large(void* object) {
    __mvee_retire_pages((char*)object - LEAD, LEAD + header_of(object)->limit + PAGE);
}

size_t __mvee_large_size(void* object) { return header_of(object)->size; }
