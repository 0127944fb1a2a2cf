// The file is a magic string with the format's version, the history, the table's seed, the rules (a 32-bit length and
// the bytes), and the connections.
#include "state.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "rules.h"
#include "table.h"

static const char magic[8] = "mveefw1\n";
static const char file_name[] = "firewall";

struct history history;

static bool parse(struct span content) {
    struct span start;
    struct span rules;
    if (!take_span(&content, sizeof magic, &start) || memcmp(start.data, magic, sizeof magic) != 0) return false;
    if (!take_value(&content, &history, sizeof history) || !take_value(&content, &table_seed, sizeof table_seed)) {
        return false;
    }
    return take_counted(&content, &rules) && rules_replace(rules) && table_restore(content);
}

static void check(bool succeeded) {
    if (!succeeded) mvee_fail("the state file: %s", strerror(errno));
}

void state_load(void) {
    struct stat status;
    if (stat(file_name, &status) != 0) {
        check(errno == ENOENT);
        return;
    }
    const size_t size = status.st_size;
    unsigned char* content = reallocate(nullptr, size);
    FILE* file = fopen(file_name, "rb");
    check(file && fread(content, 1, size, file) == size && fclose(file) == 0);
    if (!parse((struct span){content, size})) {
        mvee_fail("the state file is malformed, or has another version of the format");
    }
    free(content);
}

void state_flush([[maybe_unused]] int64_t time) {
    const struct span rules = rules_compiled();
    const uint32_t rules_size = rules.size;
    struct buffer content = {};
    append(&content, magic, sizeof magic);
    append(&content, &history, sizeof history);
    append(&content, &table_seed, sizeof table_seed);
    append(&content, &rules_size, sizeof rules_size);
    append(&content, rules.data, rules.size);
    table_save(&content);
    FILE* file = fopen(file_name, "wb");
    check(file && fwrite(content.data, 1, content.size, file) == content.size && fclose(file) == 0);
    free(content.data);
}
