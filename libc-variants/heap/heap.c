#include "libc-variants/heap/heap.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/single_threaded.h>

#include "compiler-plugins/runtime/direction.h"
#include "libc-variants/heap/large.h"
#include "libc-variants/heap/misuse.h"
#include "libc-variants/heap/segment.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Sizes go up in steps of 16 bytes to 256, and then in eight steps for each doubling. */
enum {
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS,
    LINEAR_BITS = 8,
    LINEAR_CLASSES = (1 << LINEAR_BITS) / MIN_ALIGNMENT,
    LARGEST_SLOT_BITS = 22,
    LARGEST_SLOT = 1 << LARGEST_SLOT_BITS,
    CLASSES = LINEAR_CLASSES + (LARGEST_SLOT_BITS - LINEAR_BITS) * STEPS,
    RECIPROCAL_BITS = 2 * LARGEST_SLOT_BITS + 1, /* Exact for any offset in a slab. */
};

struct slot {
    struct slab* slab;
    unsigned index;
};

static struct slab* with_room[CLASSES];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pthread_t forking_thread; /* Holds the mutex, and may run other fork handlers that allocate. */

ALWAYS_INLINE bool lock(void) {
    if (__libc_single_threaded || (forking_thread && forking_thread == pthread_self())) return false;
    pthread_mutex_lock(&mutex);
    return true;
}

ALWAYS_INLINE void unlock(bool locked) {
    if (locked) pthread_mutex_unlock(&mutex);
}

void __mvee_heap_before_fork(void) {
    if (lock()) forking_thread = pthread_self();
}

void __mvee_heap_after_fork(void) {
    const bool locked = forking_thread;
    forking_thread = 0;
    unlock(locked);
}

ALWAYS_INLINE unsigned class_of(size_t size) {
    const size_t last = size - (size != 0);
    if (__builtin_expect(last >> LINEAR_BITS == 0, true)) return last / MIN_ALIGNMENT;
    const unsigned bits = 63 - __builtin_clzl(last);
    return LINEAR_CLASSES + (bits - LINEAR_BITS) * STEPS + (last >> (bits - STEP_BITS)) % STEPS;
}

static size_t size_of_class(unsigned size_class) {
    if (size_class < LINEAR_CLASSES) return (size_class + 1) * MIN_ALIGNMENT;
    const unsigned rank = size_class - LINEAR_CLASSES;
    return (size_t)(STEPS + 1 + rank % STEPS) << (LINEAR_BITS - STEP_BITS + rank / STEPS);
}

ALWAYS_INLINE void list_slab(struct slab* slab) {
    struct slab** head = &with_room[slab->size_class];
    slab->previous = NULL;
    slab->next = *head;
    if (*head) (*head)->previous = slab;
    *head = slab;
}

ALWAYS_INLINE void unlist_slab(struct slab* slab) {
    if (slab->next) slab->next->previous = slab->previous;
    *(slab->previous ? &slab->previous->next : &with_room[slab->size_class]) = slab->next;
}

__attribute__((noinline)) static struct slab* add_slab(unsigned size_class) {
    const size_t size = size_of_class(size_class);
    const size_t wanted = size < UNIT_SIZE ? 4 * size : size;
    bool zeroed;
    struct slab* slab = __mvee_take_units((wanted + UNIT_SIZE - 1) / UNIT_SIZE, &zeroed);
    if (!slab) return NULL;

    const size_t offset = slab->first_unit * UNIT_SIZE;
    slab->origin = (uintptr_t)segment_around(slab) + (__mvee_direction ? BANK_SIZE - offset - size : offset);
    slab->step = __mvee_direction ? -size : size;
    slab->reciprocal = (1UL << RECIPROCAL_BITS) / size + 1;
    slab->size = size;
    slab->size_class = size_class;
    slab->capacity = slab->units * UNIT_SIZE / size;
    slab->used = 0;
    slab->untouched = zeroed ? 0 : slab->capacity;
    slab->free_words = 0;
    for (unsigned word = 0; word * 64 < slab->capacity; ++word) {
        const unsigned left = slab->capacity - word * 64;
        slab->words[word].free = left < 64 ? (1UL << left) - 1 : ~0UL;
        slab->words[word].bank = zeroed || slab->last_bank ? 0 : __mvee_direction;
        slab->free_words |= 1UL << word;
    }
    list_slab(slab);
    return slab;
}

ALWAYS_INLINE char* address_of(const struct slab* slab, size_t index) {
    const uintptr_t bank = slab->words[index / 64].bank >> (index % 64) & 1;
    return (char*)(slab->origin + index * slab->step + bank * BANK_SIZE);
}

/* Most objects are too short for a call of memset to pay. */
ALWAYS_INLINE char* zero(char* object, size_t size) {
    if (size > 128) return memset(object, 0, size);
    if (size > 64) {
        __builtin_memset(object, 0, 64);
        __builtin_memset(object + size - 64, 0, 64);
    } else if (size > 32) {
        __builtin_memset(object, 0, 32);
        __builtin_memset(object + size - 32, 0, 32);
    } else {
        __builtin_memset(object, 0, 16);
        __builtin_memset(object + size - 16, 0, 16);
    }
    return object;
}

ALWAYS_INLINE void* take_slot(struct slab* slab, bool locked) {
    const unsigned word = __builtin_ctzl(slab->free_words);
    const uint64_t free_slots = slab->words[word].free;
    const unsigned index = word * 64 + __builtin_ctzl(free_slots);
    slab->words[word].free = free_slots & (free_slots - 1);
    if (!slab->words[word].free) {
        slab->free_words &= slab->free_words - 1;
        if (!slab->free_words) unlist_slab(slab);
    }
    ++slab->used;
    char* object = address_of(slab, index);
    const bool untouched = index >= slab->untouched;
    if (untouched) slab->untouched = index + 1;
    unlock(locked);
    return untouched ? object : zero(object, slab->size);
}

/* Stops the program unless `object` is live. */
ALWAYS_INLINE struct slot slot_of(void* object) {
    const uintptr_t offset = ((uintptr_t)object ^ __mvee_direction) % BANK_SIZE;
    struct slab* slab = segment_around(object)->slab_at[offset / UNIT_SIZE];
    if (!slab) stop_for_misuse();
    const uintptr_t inside = offset - slab->first_unit * UNIT_SIZE;
    const unsigned index = inside * slab->reciprocal >> RECIPROCAL_BITS;
    if (index >= slab->capacity || address_of(slab, index) != object ||
        slab->words[index / 64].free >> (index % 64) & 1) {
        stop_for_misuse();
    }
    return (struct slot){slab, index};
}

/* The last slab of a class stays, or a loop that allocates and frees one object would make a slab each time. */
__attribute__((noinline)) static void drop_empty_slab(struct slab* slab, const void* last_object) {
    if (!slab->next && !slab->previous) return;
    slab->last_bank = (uintptr_t)last_object & BANK_SIZE;
    unlist_slab(slab);
    __mvee_release_units(slab);
}

ALWAYS_INLINE void release_slot(void* object) {
    const struct slot slot = slot_of(object);
    struct slab* slab = slot.slab;
    const uint64_t bit = 1UL << (slot.index % 64);
    if (!slab->free_words) list_slab(slab);
    slab->words[slot.index / 64].free |= bit;
    slab->words[slot.index / 64].bank ^= bit & __mvee_direction;
    slab->free_words |= 1UL << (slot.index / 64);
    if (--slab->used == 0) drop_empty_slab(slab, object);
}

__attribute__((noinline)) static void* allocate_large(size_t alignment, size_t size, size_t limit) {
    const bool locked = lock();
    void* object = __mvee_allocate_large(alignment, size, limit);
    unlock(locked);
    return object;
}

__attribute__((noinline)) static void* allocate_locking(unsigned size_class) {
    const bool locked = lock();
    struct slab* slab = with_room[size_class] ? with_room[size_class] : add_slab(size_class);
    if (slab) return take_slot(slab, locked);
    unlock(locked);
    return NULL;
}

void* __mvee_allocate(size_t size) {
    if (size > LARGEST_SLOT) return allocate_large(PAGE, size, size);
    const unsigned size_class = class_of(size);
    if (!__libc_single_threaded || !with_room[size_class]) return allocate_locking(size_class);
    return take_slot(with_room[size_class], false);
}

void* __mvee_allocate_aligned(size_t alignment, size_t size) {
    if (!alignment || alignment & (alignment - 1)) {
        errno = EINVAL;
        return NULL;
    }
    if (alignment > UNIT_SIZE || size > LARGEST_SLOT) return allocate_large(alignment, size, size);
    unsigned size_class = class_of(size > alignment ? size : alignment);
    while (size_of_class(size_class) % alignment != 0) ++size_class;
    return allocate_locking(size_class);
}

__attribute__((noinline)) static void free_locking(void* object) {
    if (!object) return;
    const bool locked = lock();
    is_in_segment(object) ? release_slot(object) : __mvee_free_large(object);
    unlock(locked);
}

void __mvee_free(void* object) {
    if (__libc_single_threaded && is_in_segment(object)) {
        release_slot(object);
    } else {
        free_locking(object);
    }
}

size_t __mvee_usable_size(void* object) {
    if (!object) return 0;
    return is_in_segment(object) ? slot_of(object).slab->size : __mvee_large_size(object);
}

void* __mvee_reallocate(void* object, size_t size) {
    if (!object) return __mvee_allocate(size);
    const size_t old_size = __mvee_usable_size(object);
    if (is_in_segment(object)) {
        if (size <= old_size && size + MIN_ALIGNMENT >= old_size / 2) return object;
    } else if (__mvee_resize_large(object, size)) {
        return object;
    }
    /* Room to grow keeps the copying linear for a buffer that grows in small steps. */
    void* moved = size > LARGEST_SLOT && size > old_size ? allocate_large(PAGE, size, 2 * size) : NULL;
    if (!moved) moved = __mvee_allocate(size);
    if (!moved) return NULL;
    memcpy(moved, object, size < old_size ? size : old_size);
    __mvee_free(object);
    return moved;
}
