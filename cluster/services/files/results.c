#include "results.h"

#include <arpa/inet.h>
#include <sys/param.h>

#include "content.h"

enum { FILE_SYSTEM_ID = 0x6d766565 };

struct buffer results;

void put_word(uint32_t value) {
    value = htonl(value);
    append(&results, &value, sizeof value);
}

void put_long(uint64_t value) {
    put_word(value >> 32);
    put_word(value);
}

void put_time(uint64_t nanoseconds) {
    put_word(nanoseconds / NANOSECONDS);
    put_word(nanoseconds % NANOSECONDS);
}

unsigned char* put_opaque(size_t size) {
    put_word(size);
    const size_t padded = roundup(size, 4);
    unsigned char* room = extend(&results, padded);
    memset(room + size, 0, padded - size);
    return room;
}

void put_handle(const struct node* node) {
    put_word(HANDLE_SIZE);
    put_word(node->id);
    put_long(node->tag);
}

static uint64_t size_of(const struct node* node) { return node->type == DIRECTORY ? BLOCK_SIZE : node->size; }

void put_attributes(const struct node* node) {
    put_word(node->type);
    put_word(node->mode);
    put_word(node->links);
    put_word(node->uid);
    put_word(node->gid);
    put_long(size_of(node));
    put_long((uint64_t)node->blocks * BLOCK_SIZE);
    put_long(is_device(node->type) ? node->device : 0);
    put_long(FILE_SYSTEM_ID);
    put_long(node->id);
    put_time(node->accessed);
    put_time(node->modified);
    put_time(node->changed);
}

void put_optional_handle(const struct node* node) {
    put_word(true);
    put_handle(node);
}

void put_optional_attributes(const struct node* node) {
    put_word(true);
    put_attributes(node);
}

void put_change(const struct operand* operand) {
    put_word(true);
    put_long(size_of(&operand->before));
    put_time(operand->before.modified);
    put_time(operand->before.changed);
    put_optional_attributes(operand->node);
}
