/* A test program is a table of scenarios. Its first argument chooses one, which prints "ok" if all its checks hold. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define SCENARIO(name) {#name, name}

struct scenario {
    const char* name;
    void (*run)(void);
};

/* Keeps the optimiser from knowing the object or its address. */
APART static void* opaque(const volatile void* object) {
    void* address = (void*)object;
    __asm__ volatile("" : "+r"(address) : : "memory");
    return address;
}

static inline int is_filled(const void* object, int value, size_t size) {
    const unsigned char* bytes = (const unsigned char*)opaque(object);
    return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static inline int run_scenario(const char* name, const struct scenario* scenarios, size_t count) {
    for (size_t i = 0; name && i < count; ++i) {
        if (strcmp(name, scenarios[i].name) != 0) continue;
        scenarios[i].run();
        puts("ok");
        return 0;
    }
    return 2;
}

#define RUN_SCENARIO(name, scenarios) run_scenario(name, scenarios, sizeof(scenarios) / sizeof *(scenarios))
