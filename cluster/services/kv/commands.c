#include "commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "table.h"
#include "words.h"

enum { MAX_VALUE_SIZE = MVEE_MAX_REQUEST_SIZE, MAX_LIVE_BYTES = 1 << 30, SECOND = 1000, MILLISECOND = 1 };

static const char nil[] = "$-1";
static const char not_an_integer[] = "-ERR value is not an integer or out of range";
static const char bad_expiry[] = "-ERR invalid expire time";
static const char bad_syntax[] = "-ERR syntax error";

struct call {
    struct words words;
    int64_t time;
    int parameter;  // from the command's row: a unit of time, or a sign
};

static const struct item* find_live(const struct call* call, struct span key) {
    const struct item* item = table_find(key);
    return item && !item->deleted && !has_expired(item, call->time) ? item : NULL;
}

static const struct item* next_live(struct call* call) { return find_live(call, words_next(&call->words)); }

static void reply_value(const struct item* item) { item ? reply_bulk(item->value) : reply_line(nil); }

// Reads a count of units from now. A time that has passed comes back as the present.
static bool next_deadline(struct call* call, int unit, int64_t* deadline) {
    int64_t count = 0;
    if (!word_to_integer(words_next(&call->words), &count)) return false;
    if (count < 0) count = 0;
    return !__builtin_mul_overflow(count, unit, &count) && !__builtin_add_overflow(count, call->time, deadline);
}

static void get(struct call* call) { reply_value(next_live(call)); }

static void get_many(struct call* call) {
    enum { FRAMING = 16 };
    size_t size = FRAMING;
    for (struct call ahead = *call; ahead.words.count > 0;) {
        const struct item* item = next_live(&ahead);
        size += FRAMING + (item ? item->value.size : 0);
    }
    if (size > MVEE_MAX_REPLY_SIZE) return reply_line("-ERR the reply would exceed 2 MiB");
    reply_number('*', (int64_t)call->words.count);
    while (call->words.count > 0) get(call);
}

static void exists(struct call* call) {
    int64_t found = 0;
    while (call->words.count > 0) found += next_live(call) != NULL;
    reply_number(':', found);
}

static void length(struct call* call) {
    const struct item* item = next_live(call);
    reply_number(':', item ? (int64_t)item->value.size : 0);
}

static void count_keys(struct call* call) {
    int64_t keys = (int64_t)table.keys;
    for (const struct item* item = table.oldest; item && table.expiring > 0; item = item->newer) {
        keys -= has_expired(item, call->time);
    }
    reply_number(':', keys);
}

static void set(struct call* call) {
    const struct span key = words_next(&call->words);
    const struct span value = words_next(&call->words);
    const struct item* old = find_live(call, key);
    bool if_absent = false;
    bool if_present = false;
    bool return_old = false;
    bool has_expiry = false;
    int64_t expires = 0;
    while (call->words.count > 0) {
        const struct span option = words_next(&call->words);
        const int unit = word_is(option, "EX") ? SECOND : word_is(option, "PX") ? MILLISECOND : 0;
        if (word_is(option, "NX") && !if_present) {
            if_absent = true;
        } else if (word_is(option, "XX") && !if_absent) {
            if_present = true;
        } else if (word_is(option, "GET")) {
            return_old = true;
        } else if (word_is(option, "KEEPTTL") && !has_expiry) {
            has_expiry = true;
            expires = old ? old->expires : 0;
        } else if (unit != 0 && !has_expiry && call->words.count > 0) {
            has_expiry = true;
            if (!next_deadline(call, unit, &expires) || expires == call->time) return reply_line(bad_expiry);
        } else {
            return reply_line(bad_syntax);
        }
    }
    const bool applies = old ? !if_absent : !if_present;
    return_old ? reply_value(old) : reply_line(applies ? "+OK" : nil);
    if (applies) table_set(key, value, expires);
}

static void set_if_absent(struct call* call) {
    const struct span key = words_next(&call->words);
    const bool absent = !find_live(call, key);
    if (absent) table_set(key, words_next(&call->words), 0);
    reply_number(':', absent);
}

static void set_expiring(struct call* call) {
    const struct span key = words_next(&call->words);
    int64_t expires = 0;
    if (!next_deadline(call, call->parameter, &expires) || expires == call->time) return reply_line(bad_expiry);
    table_set(key, words_next(&call->words), expires);
    reply_line("+OK");
}

static void set_many(struct call* call) {
    if (call->words.count % 2 != 0) return reply_line("-ERR wrong number of arguments for 'MSET' command");
    while (call->words.count > 0) {
        const struct span key = words_next(&call->words);
        table_set(key, words_next(&call->words), 0);
    }
    reply_line("+OK");
}

static void get_and_set(struct call* call) {
    const struct span key = words_next(&call->words);
    reply_value(find_live(call, key));
    table_set(key, words_next(&call->words), 0);
}

static void get_and_delete(struct call* call) {
    const struct item* item = next_live(call);
    reply_value(item);
    if (item) table_delete(item->key);
}

static void append_to(struct call* call) {
    const struct span key = words_next(&call->words);
    const struct span suffix = words_next(&call->words);
    const struct item* old = find_live(call, key);
    const struct span prefix = old ? old->value : (struct span){0};
    if (prefix.size + suffix.size > MAX_VALUE_SIZE) return reply_line("-ERR the value would exceed 1 MiB");
    struct buffer joined = {0};
    extend(&joined, 0);
    append(&joined, prefix.data, prefix.size);
    append(&joined, suffix.data, suffix.size);
    table_set(key, (struct span){joined.data, joined.size}, old ? old->expires : 0);
    reply_number(':', (int64_t)joined.size);
    free(joined.data);
}

static void add(struct call* call) {
    const struct span key = words_next(&call->words);
    const struct item* old = find_live(call, key);
    int64_t step = 1;
    int64_t number = 0;
    if (call->words.count > 0 && !word_to_integer(words_next(&call->words), &step)) return reply_line(not_an_integer);
    if (old && !word_to_integer(old->value, &number)) return reply_line(not_an_integer);
    if (__builtin_mul_overflow(step, call->parameter, &step) || __builtin_add_overflow(number, step, &number)) {
        return reply_line("-ERR increment or decrement would overflow");
    }
    char text[24];
    const size_t size = snprintf(text, sizeof text, "%" PRId64, number);
    table_set(key, (struct span){(const unsigned char*)text, size}, old ? old->expires : 0);
    reply_number(':', number);
}

static void delete_keys(struct call* call) {
    int64_t deleted = 0;
    while (call->words.count > 0) {
        const struct item* item = next_live(call);
        if (!item) continue;
        table_delete(item->key);
        deleted++;
    }
    reply_number(':', deleted);
}

static void expire(struct call* call) {
    const struct item* item = next_live(call);
    int64_t expires = 0;
    if (!next_deadline(call, call->parameter, &expires)) return reply_line(bad_expiry);
    reply_number(':', item != NULL);
    if (item) expires == call->time ? table_delete(item->key) : table_set(item->key, item->value, expires);
}

static void persist(struct call* call) {
    const struct item* item = next_live(call);
    const bool expiring = item && item->expires != 0;
    if (expiring) table_set(item->key, item->value, 0);
    reply_number(':', expiring);
}

static void time_to_live(struct call* call) {
    const struct item* item = next_live(call);
    if (!item || item->expires == 0) return reply_number(':', item ? -1 : -2);
    const uint64_t left = item->expires - call->time;
    reply_number(':', (int64_t)((left + call->parameter / 2) / call->parameter));
}

enum effect {
    READS_KEYS,  // its words are keys, and the time matters only to whether they have expired
    ORDERED,
    GROWS,  // ordered, and refused when the store is full
};

static const struct command {
    const char* name;
    void (*run)(struct call*);
    size_t least_words;
    size_t most_words;
    enum effect effect;
    int parameter;
} commands[] = {
    {"GET", get, 1, 1, READS_KEYS, 0},
    {"SET", set, 2, SIZE_MAX, GROWS, 0},
    {"INCR", add, 1, 1, GROWS, 1},
    {"DECR", add, 1, 1, GROWS, -1},
    {"INCRBY", add, 2, 2, GROWS, 1},
    {"DECRBY", add, 2, 2, GROWS, -1},
    {"DEL", delete_keys, 1, SIZE_MAX, ORDERED, 0},
    {"UNLINK", delete_keys, 1, SIZE_MAX, ORDERED, 0},
    {"MGET", get_many, 1, SIZE_MAX, READS_KEYS, 0},
    {"MSET", set_many, 2, SIZE_MAX, GROWS, 0},
    {"EXISTS", exists, 1, SIZE_MAX, READS_KEYS, 0},
    {"STRLEN", length, 1, 1, READS_KEYS, 0},
    {"APPEND", append_to, 2, 2, GROWS, 0},
    {"SETNX", set_if_absent, 2, 2, GROWS, 0},
    {"SETEX", set_expiring, 3, 3, GROWS, SECOND},
    {"PSETEX", set_expiring, 3, 3, GROWS, MILLISECOND},
    {"GETSET", get_and_set, 2, 2, GROWS, 0},
    {"GETDEL", get_and_delete, 1, 1, ORDERED, 0},
    {"EXPIRE", expire, 2, 2, ORDERED, SECOND},
    {"PEXPIRE", expire, 2, 2, ORDERED, MILLISECOND},
    {"PERSIST", persist, 1, 1, ORDERED, 0},
    {"TTL", time_to_live, 1, 1, ORDERED, SECOND},
    {"PTTL", time_to_live, 1, 1, ORDERED, MILLISECOND},
    {"DBSIZE", count_keys, 0, 0, ORDERED, 0},
};

// Replies with the reason if the request is no valid command.
static const struct command* parse(const struct mvee_request* request, struct call* call) {
    if (!words_parse(request, &call->words)) {
        reply_line("-ERR malformed request");
        return NULL;
    }
    const struct span name = words_next(&call->words);
    for (const struct command* row = commands; row < commands + sizeof commands / sizeof *commands; row++) {
        if (!word_is(name, row->name)) continue;
        call->time = request->time;
        call->parameter = row->parameter;
        if (call->words.count >= row->least_words && call->words.count <= row->most_words) return row;
        char line[64];
        snprintf(line, sizeof line, "-ERR wrong number of arguments for '%s' command", row->name);
        reply_line(line);
        return NULL;
    }
    reply_line("-ERR unknown command");
    return NULL;
}

void kv_execute(const struct mvee_request* request) {
    struct call call;
    const struct command* command = parse(request, &call);
    if (!command) return;
    if (command->effect == GROWS && table.live_bytes >= MAX_LIVE_BYTES) return reply_line("-OOM the store holds 1 GiB");
    command->run(&call);
}

bool kv_read(const struct mvee_request* request) {
    struct call call;
    const struct command* command = parse(request, &call);
    if (!command) return true;
    if (command->effect != READS_KEYS) return false;
    // Only the agreed time may end a key's life: by another clock, a later request could still find it.
    for (struct words keys = call.words; keys.count > 0;) {
        const struct item* item = table_find(words_next(&keys));
        if (item && has_expired(item, call.time)) return false;
    }
    command->run(&call);
    return true;
}
