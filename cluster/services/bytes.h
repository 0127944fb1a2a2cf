// A bounded reader and a growing writer. Integers are little-endian, as the machine is.
#ifndef MVEE_SERVICE_BYTES_H
#define MVEE_SERVICE_BYTES_H

#include <stdlib.h>
#include <string.h>

#include "mvee_service.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are copied as they lie in memory");

struct span {
    const unsigned char* data;
    size_t size;
};

struct buffer {
    unsigned char* data;
    size_t size;
    size_t capacity;
};

static inline bool take_span(struct span* from, size_t size, struct span* taken) {
    if (size > from->size) return false;
    *taken = (struct span){from->data, size};
    from->data += size;
    from->size -= size;
    return true;
}

static inline bool take_value(struct span* from, void* value, size_t size) {
    struct span taken;
    if (!take_span(from, size, &taken)) return false;
    memcpy(value, taken.data, size);
    return true;
}

// Takes a 32-bit length and that many bytes.
static inline bool take_counted(struct span* from, struct span* taken) {
    uint32_t size = 0;
    return take_value(from, &size, sizeof size) && take_span(from, size, taken);
}

static inline void* reallocate(void* memory, size_t size) {
    void* moved = realloc(memory, size ? size : 1);
    if (!moved) mvee_fail("out of memory");
    return moved;
}

// Lengthens the buffer, and returns the new bytes.
static inline unsigned char* extend(struct buffer* buffer, size_t size) {
    if (!buffer->data || size > buffer->capacity - buffer->size) {
        buffer->capacity = 2 * (buffer->size + size);
        buffer->data = reallocate(buffer->data, buffer->capacity);
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void append(struct buffer* buffer, const void* data, size_t size) {
    if (size > 0) memcpy(extend(buffer, size), data, size);
}

#endif
