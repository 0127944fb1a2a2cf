#include "arguments.h"

#include <sys/param.h>

#include "results.h"

static struct span take_bytes(struct parser* parser, size_t size) {
    struct span taken = {parser->rest.data, 0};
    if (!take_span(&parser->rest, size, &taken)) parser->malformed = true;
    return taken;
}

static uint64_t number_in(struct span bytes) {
    uint64_t value = 0;
    for (size_t index = 0; index < bytes.size; index++) value = value << 8 | bytes.data[index];
    return value;
}

uint32_t take_word(struct parser* parser) { return number_in(take_bytes(parser, 4)); }

static uint64_t take_long(struct parser* parser) { return number_in(take_bytes(parser, 8)); }

static uint32_t take_at_most(struct parser* parser, uint32_t limit) {
    const uint32_t value = take_word(parser);
    parser->malformed |= value > limit;
    return value > limit ? 0 : value;
}

static struct span take_opaque(struct parser* parser) {
    const struct span taken = take_bytes(parser, take_word(parser));
    take_bytes(parser, roundup(taken.size, 4) - taken.size);
    return taken;
}

static void refuse(struct parser* parser, enum status status) {
    if (parser->status == OK) parser->status = status;
}

static uint64_t take_time(struct parser* parser) {
    const uint64_t seconds = take_word(parser);
    const uint32_t fraction = take_word(parser);
    if (fraction >= NANOSECONDS) refuse(parser, INVALID);
    return seconds * NANOSECONDS + fraction;
}

static struct setting take_setting(struct parser* parser, size_t size) {
    if (!take_at_most(parser, 1)) return (struct setting){0};
    return (struct setting){true, number_in(take_bytes(parser, size))};
}

static struct time_setting take_time_setting(struct parser* parser) {
    const enum time_source source = take_at_most(parser, CLIENT_TIME);
    return (struct time_setting){source, source == CLIENT_TIME ? take_time(parser) : parser->call.now};
}

void take_user(struct parser* parser) {
    struct user* user = &parser->call.user;
    user->uid = take_word(parser);
    user->gid = take_word(parser);
    user->group_count = take_at_most(parser, MAX_GROUPS);
    for (uint32_t index = 0; index < user->group_count; index++) user->groups[index] = take_word(parser);
}

// An empty handle is the root's, which is where a mount starts from.
void take_handle(struct parser* parser) {
    struct operand* operand = &parser->call.operands[parser->call.operand_count++];
    struct parser handle = {.rest = take_opaque(parser)};
    const size_t size = handle.rest.size;
    const struct node* node = table_find(&nodes, size == 0 ? ROOT_ID : take_word(&handle));
    if (size != 0 && size != HANDLE_SIZE) {
        refuse(parser, BAD_HANDLE);
    } else if (!node || node->tag != take_long(&handle)) {
        refuse(parser, STALE);
    } else {
        *operand = (struct operand){.node = node, .before = *node};
    }
}

void take_name(struct parser* parser) {
    parser->call.operands[parser->call.operand_count - 1].name = take_opaque(parser);
}

void take_settings(struct parser* parser) {
    struct settings* settings = &parser->call.settings;
    settings->mode = take_setting(parser, 4);
    settings->uid = take_setting(parser, 4);
    settings->gid = take_setting(parser, 4);
    settings->size = take_setting(parser, 8);
    settings->accessed = take_time_setting(parser);
    settings->modified = take_time_setting(parser);
    settings->mode.value &= 07777;
    // As in chown, -1 means no change.
    settings->uid.given &= settings->uid.value != UINT32_MAX;
    settings->gid.given &= settings->gid.value != UINT32_MAX;
    if (settings->size.value > max_file_size) refuse(parser, FILE_TOO_BIG);
}

void take_guard(struct parser* parser) {
    if (take_at_most(parser, 1)) parser->call.expected_change_time = (struct setting){true, take_time(parser)};
}

void take_offset(struct parser* parser) { parser->call.offset = take_long(parser); }
void take_count(struct parser* parser) { parser->call.count = take_word(parser); }
void take_data(struct parser* parser) { parser->call.data = take_opaque(parser); }
void take_verifier(struct parser* parser) { parser->call.verifier = take_long(parser); }
void skip_word(struct parser* parser) { take_word(parser); }

void take_creation(struct parser* parser) {
    parser->call.kind = take_at_most(parser, EXCLUSIVE);
    (parser->call.kind == EXCLUSIVE ? take_verifier : take_settings)(parser);
}

void take_special(struct parser* parser) {
    const uint32_t type = parser->call.kind = take_word(parser);
    if (is_device(type) || type == SOCKET || type == FIFO) {
        take_settings(parser);
        if (is_device(type)) parser->call.device = take_long(parser);
    } else {
        refuse(parser, BAD_TYPE);
    }
}
