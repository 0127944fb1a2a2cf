// The key-value service with deliberate bugs, and with commands that show what a service is given.
// The tests and the demo attack it. It is never installed.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "../kv/commands.h"
#include "../kv/segments.h"
#include "../kv/table.h"
#include "../kv/words.h"

// The bug: no bound.
__attribute__((noinline)) static void copy_word(volatile char* into, struct span word) {
    for (size_t index = 0; index < word.size; index++) into[index] = (char)word.data[index];
}

// A long name grants rights in the variant whose stack has them after the name.
static void log_in(struct span word) {
    char rights[16] = "";
    char name[16] = "";
    copy_word(name, word);
    __asm__ volatile("" : : "r"(rights) : "memory");  // or the compiler would assume that they are intact
    reply_line(rights[0] ? "+Welcome, admin" : "+Welcome, guest");
}

// Stands for an exploit that depends on the layout: it stops the hosts whose digits it lists.
static void crash_hosts(struct span digits) {
    char folder[4096];
    const char* host = getcwd(folder, sizeof folder) ? strstr(folder, "/host-") : NULL;
    if (!host || memchr(digits.data, host[strlen("/host-")], digits.size)) raise(SIGSEGV);
    reply_line("+OK");
}

static void execute(const struct mvee_request* request) {
    struct words words;
    if (!words_parse(request, &words)) return kv_execute(request);
    const struct span name = words_next(&words);
    if (word_is(name, "LOGIN") && words.count == 1) return log_in(words_next(&words));
    if (word_is(name, "CRASH") && words.count == 1) return crash_hosts(words_next(&words));
    if (word_is(name, "RANDOM")) return reply_bulk((struct span){request->random, MVEE_RANDOM_SIZE});
    if (word_is(name, "NOW")) return reply_number(':', request->time);
    if (word_is(name, "HANG")) pause();
    if (word_is(name, "CANREAD") && words.count == 1) {
        const struct span word = words_next(&words);
        char path[4096];
        snprintf(path, sizeof path, "%.*s", (int)word.size, word.data);
        FILE* file = fopen(path, "r");
        reply_number(':', file != NULL);
        if (file) fclose(file);
        return;
    }
    kv_execute(request);
}

// Stands for damage that shows only later.
static void flush(int64_t time) {
    static const unsigned char key[] = "break-flush";
    const struct item* item = table_find((struct span){key, sizeof key - 1});
    if (item && !item->deleted) raise(SIGSEGV);
    segments_flush(time);
}

int main(void) {
    segments_load();
    return mvee_serve(&(struct mvee_service){.execute = execute, .read = kv_read, .flush = flush});
}
