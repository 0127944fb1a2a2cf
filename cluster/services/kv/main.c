// The key-value service.
#include "commands.h"
#include "segments.h"

int main(void) {
    segments_load();
    return mvee_serve(&(struct mvee_service){.execute = kv_execute, .read = kv_read, .flush = segments_flush});
}
