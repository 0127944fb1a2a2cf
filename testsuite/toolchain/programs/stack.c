/* The corners of C that a reverse stack must meet. With SHOW_DIRECTION set, each also prints which way it grew. */
#define _GNU_SOURCE 1
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"

enum { STACK_SIZE = 256 << 10 };

static void note_direction(const void* older, const void* newer) {
    static const char* seen;
    const char* direction = (uintptr_t)opaque(newer) < (uintptr_t)opaque(older) ? "down" : "up";
    if (seen != direction && getenv("SHOW_DIRECTION")) puts(direction);
    seen = direction;
}

static void* fill(void* object, int value, size_t size) { return opaque(memset(opaque(object), value, size)); }

APART static void descend(int depth, const void* older) {
    char odd[33];
    char wide[1000];
    fill(odd, depth % 100, sizeof odd);
    fill(wide, depth % 100 + 1, sizeof wide);
    if (older) note_direction(older, odd);
    if (depth > 0) descend(depth - 1, depth == 1 ? odd : NULL);
    CHECK(is_filled(odd, depth % 100, sizeof odd) && is_filled(wide, depth % 100 + 1, sizeof wide));
}

static void frames(void) { descend(50, NULL); }

static void variable_arrays(void) {
    for (int round = 0; round < 5000; ++round) { /* Far more than the stack holds, unless each is released. */
        char first[4001 + round % 7];
        short second[round % 50 + 1];
        CHECK(is_filled(first, 0, sizeof first));
        fill(first, 1, sizeof first);
        fill(second, 2, sizeof second);
        descend(0, second);
        note_direction(first, second);
        CHECK(is_filled(first, 1, sizeof first) && is_filled(second, 2, sizeof second));
    }
}

static void allocas(void) {
    char* blocks[40];
    for (int i = 0; i < 40; ++i) blocks[i] = fill(alloca(i + 1), i, i + 1);
    descend(2, blocks[39]);
    note_direction(blocks[0], blocks[1]);
    for (int i = 0; i < 40; ++i) CHECK(is_filled(blocks[i], i, i + 1) && (uintptr_t)opaque(blocks[i]) % 16 == 0);
}

static void alignments(void) {
    _Alignas(64) char line[3];
    _Alignas(4096) char page[5];
    _Alignas(16384) char beyond[7];
    CHECK((uintptr_t)opaque(line) % 64 == 0 && (uintptr_t)opaque(page) % 4096 == 0);
    CHECK((uintptr_t)opaque(beyond) % 16384 == 0);
    descend(1, line);
}

struct big {
    char text[300];
};

APART static void change_copy(struct big copy) {
    CHECK(is_filled(&copy, 5, sizeof copy));
    descend(0, fill(&copy, 6, sizeof copy));
}

static void by_value(void) {
    struct big original;
    change_copy(*(struct big*)fill(&original, 5, sizeof original));
    CHECK(is_filled(&original, 5, sizeof original));
}

APART static double add(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    double sum = 0;
    while (count--) sum += va_arg(*(va_list*)opaque(&arguments), double);
    descend(0, &arguments);
    va_end(arguments);
    return sum;
}

static void variadic(void) { CHECK(add(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.) == 55); }

APART static int count_down(int left) {
    char text[200];
    fill(text, 1, sizeof text);
    if (left == 0) return descend(0, text), 7;
    __attribute__((musttail)) return count_down(left - 1);
}

static void tail_calls(void) { CHECK(count_down(200000) == 7); }

static jmp_buf back;

APART static void leave(void) {
    char abandoned[4000];
    fill(abandoned, 4, sizeof abandoned);
    longjmp(back, 1);
}

static void long_jumps(void) {
    static int jumps;
    char kept[100];
    fill(kept, 3, sizeof kept);
    (void)setjmp(back);
    if (++jumps < 10000) leave();
    descend(1, kept);
    CHECK(is_filled(kept, 3, sizeof kept));
}

static void* run_depth(void* depth) {
    descend((int)(intptr_t)depth, NULL);
    return depth;
}

static void in_thread(size_t stack_size, void* (*function)(void*), intptr_t argument) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    CHECK(pthread_create(&thread, &attributes, function, (void*)argument) == 0 && pthread_join(thread, NULL) == 0);
}

static void threads(void) {
    frames();
    pthread_t all[24];
    for (int i = 0; i < 24; ++i) CHECK(pthread_create(&all[i], NULL, run_depth, (void*)500) == 0);
    for (int i = 0; i < 24; ++i) CHECK(pthread_join(all[i], NULL) == 0);
}

static void across_mirrors(void) { in_thread(100 << 20, run_depth, 70000); }

static void* hold_huge_objects(void* size) {
    char large[9 << 20];
    char huge[(intptr_t)size];
    fill(large, 1, sizeof large);
    fill(huge, 2, sizeof huge);
    frames();
    CHECK(is_filled(large, 1, sizeof large) && is_filled(huge, 2, sizeof huge));
    return NULL;
}

static void huge_objects(void) { in_thread(40 << 20, hold_huge_objects, 20 << 20); }

/* Stacks of the program's own making, in each kind of memory. */
static void with_each_stack(void (*use)(void* stack)) {
    static char global[STACK_SIZE];
    char local[STACK_SIZE];
    char canary[64];
    fill(canary, 9, sizeof canary);
    void* heap = malloc(STACK_SIZE);
    use(global);
    use(local);
    use(heap);
    use(mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    free(heap);
    CHECK(is_filled(canary, 9, sizeof canary));
}

static void handle_on(void* stack, int number, void (*handler)(int)) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_SIZE}, NULL) == 0);
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
}

static volatile int signals_handled;

static void count_signal(int number) {
    descend(number, NULL);
    ++signals_handled;
}

static void raise_on(void* stack) {
    handle_on(stack, SIGUSR1, count_signal);
    raise(SIGUSR1);
}

static void signal_stacks(void) {
    with_each_stack(raise_on);
    CHECK(signals_handled == 4);
}

static ucontext_t outer, inner;
static int turns;

static void take_turns(int a, int b, int c, int d, int e, int f, int g, int h) {
    char mine[100];
    CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == 7 && h == 8);
    fill(mine, 8, sizeof mine);
    CHECK(swapcontext(&inner, &outer) == 0);
    descend(5, mine);
    CHECK(is_filled(mine, 8, sizeof mine));
    ++turns;
}

static void switch_to(void* stack) {
    CHECK(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    inner.uc_link = &outer;
    makecontext(&inner, (void (*)(void))take_turns, 8, 1, 2, 3, 4, 5, 6, 7, 8);
    CHECK(swapcontext(&outer, &inner) == 0);
    frames();
    CHECK(swapcontext(&outer, &inner) == 0);
}

static void contexts(void) {
    with_each_stack(switch_to);
    CHECK(turns == 4);
}

static sigjmp_buf exhausted;

static void recover(int number) { siglongjmp(exhausted, number); }

static void* exhaust(void* stack) {
    handle_on(stack, SIGSEGV, recover);
    if (sigsetjmp(exhausted, 1) == 0) descend(1 << 30, NULL);
    frames();
    return NULL;
}

static void exhaustion(void) {
    static char stack[STACK_SIZE];
    in_thread(1 << 20, exhaust, (intptr_t)stack);
}

static void fatal_exhaustion(void) { in_thread(1 << 20, run_depth, 1 << 30); }

APART static void leave_secret(void) {
    char secret[2000];
    fill(secret, 'S', sizeof secret);
}

APART static void skip_declaration(int skip) {
    if (skip) goto after;
    char skipped[1000];
    fill(skipped, 1, sizeof skipped);
after:
    CHECK(is_filled(skipped, 0, sizeof skipped));
    descend(0, skipped);
}

static void skipped_declaration(void) {
    leave_secret();
    skip_declaration(opaque(&turns) != NULL);
}

int main(int argc, char** argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(frames),   SCENARIO(variable_arrays), SCENARIO(allocas),          SCENARIO(alignments),
        SCENARIO(by_value), SCENARIO(variadic),        SCENARIO(tail_calls),       SCENARIO(long_jumps),
        SCENARIO(threads),  SCENARIO(across_mirrors),  SCENARIO(huge_objects),     SCENARIO(signal_stacks),
        SCENARIO(contexts), SCENARIO(exhaustion),      SCENARIO(fatal_exhaustion), SCENARIO(skipped_declaration),
    };
    return RUN_SCENARIO(argv[argc > 0], scenarios);
}
