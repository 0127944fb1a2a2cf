#include "words.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

bool words_parse(const struct mvee_request* request, struct words* words) {
    *words = (struct words){.rest = {request->data, request->size}};
    struct span word;
    for (struct span rest = words->rest; rest.size > 0; words->count++) {
        if (!take_counted(&rest, &word)) return false;
    }
    return words->count > 0;
}

struct span words_next(struct words* words) {
    struct span word;
    if (!take_counted(&words->rest, &word)) mvee_fail("a command took more words than it declares");
    words->count--;
    return word;
}

bool word_is(struct span word, const char* name) {
    return word.size == strlen(name) && strncasecmp((const char*)word.data, name, word.size) == 0;
}

bool word_to_integer(struct span word, int64_t* number) {
    char text[24] = {0};
    char canonical[sizeof text];
    if (word.size >= sizeof text) return false;
    memcpy(text, word.data, word.size);
    *number = strtoll(text, NULL, 10);
    const size_t size = snprintf(canonical, sizeof canonical, "%" PRId64, *number);
    return size == word.size && memcmp(text, canonical, size) == 0;
}

void reply_line(const char* line) {
    mvee_reply(line, strlen(line));
    mvee_reply("\r\n", 2);
}

void reply_number(char type, int64_t number) {
    char line[24];
    snprintf(line, sizeof line, "%c%" PRId64, type, number);
    reply_line(line);
}

void reply_bulk(struct span value) {
    reply_number('$', (int64_t)value.size);
    mvee_reply(value.data, value.size);
    reply_line("");
}
