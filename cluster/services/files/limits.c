// The procedures that describe the file system.
#include <sys/param.h>

#include "content.h"
#include "entries.h"
#include "results.h"

enum { HAS_LINKS = 1, HAS_SYMLINKS = 2, SAME_LIMITS_EVERYWHERE = 8, CAN_SET_TIMES = 16 };
enum { PREFERRED_LISTING_SIZE = 64 << 10 };

enum status report_space(const struct call* call) {
    const uint64_t free_bytes = (uint64_t)content_free_blocks() * BLOCK_SIZE;
    const uint64_t free_files = MIN(nodes.limit - nodes.used, entries.limit - entries.used);
    put_optional_attributes(call->operands[0].node);
    put_long((uint64_t)MAX_BLOCKS * BLOCK_SIZE);
    put_long(free_bytes);
    put_long(free_bytes);  // nothing is reserved for root
    put_long(MAX_NODES);
    put_long(free_files);
    put_long(free_files);
    put_word(0);  // for how long this will hold
    return OK;
}

static void put_transfer_sizes(uint32_t most) {
    put_word(most);
    put_word(most);  // the preferred size
    put_word(BLOCK_SIZE);
}

enum status report_transfer_limits(const struct call* call) {
    put_optional_attributes(call->operands[0].node);
    put_transfer_sizes(MAX_READ_SIZE);
    put_transfer_sizes(MAX_WRITE_SIZE);
    put_word(PREFERRED_LISTING_SIZE);
    put_long(max_file_size);
    put_time(1);  // the resolution
    put_word(HAS_LINKS | HAS_SYMLINKS | SAME_LIMITS_EVERYWHERE | CAN_SET_TIMES);
    return OK;
}

enum status report_name_limits(const struct call* call) {
    put_optional_attributes(call->operands[0].node);
    put_word(MAX_LINKS);
    put_word(MAX_NAME_SIZE);
    put_word(true);   // a long name is refused, not cut
    put_word(true);   // only root gives files away
    put_word(false);  // case is not ignored
    put_word(true);   // and is kept
    return OK;
}
