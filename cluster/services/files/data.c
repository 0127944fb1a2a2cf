// The procedures for the bytes of files and symbolic links.
#include <sys/param.h>

#include "attributes.h"
#include "content.h"
#include "results.h"
#include "rights.h"

// A write is in the replicas' logs before its reply. So none is ever lost, and the verifier that would tell a client to
// write again never changes.
enum { FILE_SYNC = 2, WRITE_VERIFIER = 0 };

enum status read_link(const struct call* call) {
    const struct node* link = call->operands[0].node;
    if (link->type != SYMLINK) return INVALID;
    put_optional_attributes(link);
    content_read(link, 0, put_opaque(link->size), link->size);
    return OK;
}

enum status read_file(const struct call* call) {
    const struct node* file = call->operands[0].node;
    // To run a program, a client must read it.
    TRY(require_content(&call->user, file, MAY_READ | MAY_EXECUTE));
    const uint64_t offset = MIN(call->offset, file->size);
    const uint32_t count = MIN(MIN(call->count, MAX_READ_SIZE), file->size - offset);
    put_optional_attributes(file);
    put_word(count);
    put_word(offset + count == file->size);
    content_read(file, offset, put_opaque(count), count);
    return OK;
}

enum status write_file(const struct call* call) {
    const struct node* file = call->operands[0].node;
    TRY(require_content(&call->user, file, MAY_WRITE));
    if (call->count != call->data.size) return INVALID;
    if (call->offset > max_file_size - call->count) return FILE_TOO_BIG;
    if (!content_write(file, call->offset, call->data)) return NO_SPACE;
    if (call->count > 0) note_modified(call, file);
    put_change(&call->operands[0]);
    put_word(call->count);
    put_word(FILE_SYNC);
    put_long(WRITE_VERIFIER);
    return OK;
}
