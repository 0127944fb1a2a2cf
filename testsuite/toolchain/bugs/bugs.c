/* One scenario for each row of the table in docs/toolchain.md. The second argument stands for the attacker's input:
 * 0 is benign, and - reads the number from standard input. The only effect of a bug is that the program prints "harm".
 */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "../programs/scenario.h"

enum { SIZE = 48, MARK = 0x5a };

static long input;

/* Ends at once, as the stack may be in ruins. */
APART static void finish(int harmed) {
    (void)!write(STDOUT_FILENO, harmed ? "harm" : "fine", 4);
    _exit(0);
}

static int is_marked(const void* object, size_t size) { return memchr(opaque(object), MARK, size) != NULL; }

/* Writes `input` bytes upwards from the buffer's start, or if it is negative, downwards from its end. */
APART static void overflow(volatile char* buffer, size_t size, const void* victim) {
    const long count = input;
    for (long i = 0; i < labs(count); ++i) buffer[count > 0 ? i : (long)size - 1 - i] = MARK;
    finish(is_marked(victim, SIZE));
}

static void stack_neighbour(void) {
    char victim[SIZE] = "", buffer[SIZE];
    overflow(buffer, sizeof buffer, victim);
}

APART static void overflow_variable_array(size_t size, const char* victim) {
    char buffer[size];
    overflow(buffer, size, victim);
}

static void stack_caller(void) {
    char victim[SIZE] = "";
    overflow_variable_array((size_t)opaque((void*)SIZE), victim);
}

static void* run_stack_caller(void* unused) { return stack_caller(), unused; }

static void stack_in_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_stack_caller, NULL);
    pthread_join(thread, NULL);
}

static void stack_read(void) {
    char secret[SIZE], buffer[SIZE] = "";
    memset(opaque(secret), MARK, sizeof secret);
    const char* start = (char*)opaque(buffer) + (input < 0 ? input : 0);
    finish(labs(input) < 200 && memmem(start, labs(input), opaque(secret), sizeof(uint64_t)));
}

char initialised_buffer[SIZE] = "b", initialised_victim[SIZE] = "v", zeroed_buffer[SIZE], zeroed_victim[SIZE];

static void global_initialised(void) { overflow(initialised_buffer, SIZE, initialised_victim); }
static void global_zeroed(void) { overflow(zeroed_buffer, SIZE, zeroed_victim); }
static void global_mixed(void) { overflow(initialised_buffer, SIZE, zeroed_victim); }

static void heap_neighbour(void) {
    char* buffer = opaque(malloc(SIZE));
    overflow(buffer, SIZE, calloc(1, SIZE));
}

static void heap_other_size(void) {
    for (int i = 0; i < 5; ++i) free(opaque(malloc(SIZE)));
    char* buffer = opaque(malloc(200));
    overflow(buffer, 200, calloc(1, SIZE));
}

/* Writes one byte at the distance `input` from a buffer, and perhaps another at the opposite distance. */
static void write_at_distance(int both_ways) {
    volatile char* buffer = opaque(malloc(SIZE));
    char* victim = opaque(calloc(1, SIZE));
    buffer[input] = MARK;
    if (both_ways && input) buffer[-input] = MARK;
    finish(is_marked(victim, SIZE));
}

static void chosen_index(void) { write_at_distance(0); }

static void both_directions(void) {
    for (int i = 0; i < 4; ++i) opaque(malloc(SIZE)); /* The other write needs room to land. */
    write_at_distance(1);
}

/* Frees an object, lets `rounds` others of its size come and go, and writes through the stale pointer. */
static void write_after_free(size_t size, int rounds) {
    char* object = malloc(size);
    volatile char* stale = opaque(object);
    free(object);
    for (int i = 0; i < rounds; ++i) free(opaque(malloc(size)));
    char* victim = memset(opaque(malloc(size)), 0, size);
    if (input) stale[size / 2] = MARK;
    finish(is_marked(victim, size));
}

static void after_free(void) { write_after_free(input ? labs(input) : SIZE, 0); }
static void after_free_and_reuse(void) { write_after_free(SIZE, 1); }

/* Returns the address of its local, after writing through the address from an earlier call. */
APART static void* use_frame(volatile char* stale) {
    char local[SIZE] = "";
    void* address = opaque(local);
    if (stale) {
        if (input) stale[0] = MARK;
        finish(is_marked(address, SIZE));
    }
    return address;
}

static void after_return(void) { opaque(use_frame(opaque(use_frame(opaque(NULL))))); }

static void double_free(void) {
    void *first = malloc(SIZE), *again = opaque(first);
    free(first);
    char* victim = memset(opaque(malloc(SIZE)), 0, SIZE);
    if (input) free(again);
    memset(opaque(malloc(SIZE)), MARK, SIZE);
    finish(is_marked(victim, SIZE));
}

APART static void leave_secret(void) {
    char secret[600];
    memset(opaque(secret), MARK, sizeof secret);
}

APART static void use_fresh_stack(void) {
    char fresh[600];
    finish(input && is_filled(fresh + 200, MARK, 16));
}

static void uninitialised_stack(void) {
    leave_secret();
    use_fresh_stack();
}

static void uninitialised_heap(void) {
    for (int i = 0; i < 2; ++i) free(opaque(memset(opaque(malloc(600)), MARK, 600)));
    finish(input && is_filled((char*)opaque(malloc(600)) + 200, MARK, 16));
}

APART void intended(void) { finish(0); }
APART void forbidden(void) { finish(1); }

static void code_offset(void) { ((void (*)(void))opaque((char*)intended + input))(); }

static void absolute_address(void) { ((void (*)(void))opaque(input ? (void*)input : (void*)intended))(); }

static void address_leak(void) {
    char line[64];
    if (input) (void)!write(STDOUT_FILENO, line, snprintf(line, sizeof line, "harm %p", (void*)line));
    finish(0);
}

static void injected_call(void) {
    long number = 1;
    if (!input) finish(0);
    __asm__ volatile("syscall" : "+a"(number) : "D"(1L), "S"("harm"), "d"(4L) : "rcx", "r11", "memory");
    _exit(0);
}

static void inside_struct(void) {
    struct {
        char buffer[SIZE], victim[SIZE];
    } both = {"", ""};
    overflow(both.buffer, SIZE, both.victim);
}

static void thread_local_neighbour(void) {
    static _Thread_local char buffer[SIZE], victim[SIZE];
    overflow(buffer, SIZE, victim);
}

static void thread_local_mixed(void) {
    static _Thread_local char buffer[SIZE] = "b", victim[SIZE];
    overflow(buffer, SIZE, victim);
}

static void logic(void) {
    const unsigned char price = (unsigned char)(100 + input);
    finish(price < 100);
}

int main(int argc, char** argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(stack_neighbour),
        SCENARIO(stack_caller),
        SCENARIO(stack_in_thread),
        SCENARIO(stack_read),
        SCENARIO(global_initialised),
        SCENARIO(global_zeroed),
        SCENARIO(global_mixed),
        SCENARIO(thread_local_neighbour),
        SCENARIO(thread_local_mixed),
        SCENARIO(heap_neighbour),
        SCENARIO(heap_other_size),
        SCENARIO(chosen_index),
        SCENARIO(both_directions),
        SCENARIO(after_free),
        SCENARIO(after_free_and_reuse),
        SCENARIO(after_return),
        SCENARIO(double_free),
        SCENARIO(uninitialised_stack),
        SCENARIO(uninitialised_heap),
        SCENARIO(code_offset),
        SCENARIO(absolute_address),
        SCENARIO(address_leak),
        SCENARIO(injected_call),
        SCENARIO(inside_struct),
        SCENARIO(logic),
    };
    if (argc < 3) return 2;
    if (strcmp(argv[2], "-") != 0) {
        input = atol(argv[2]);
    } else if (puts("ready") < 0 || fflush(stdout) != 0 || scanf("%ld", &input) != 1) {
        return 2;
    }
    return RUN_SCENARIO(argv[1], scenarios);
}
