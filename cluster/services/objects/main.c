// The program that keeps a storage server's objects. Unlike an ordered service it makes its own files durable, and
// is never asked to flush.
#include "log.h"
#include "requests.h"

static void flush(int64_t time) {
    (void)time;
    log_sync();
}

int main(void) {
    log_load();
    return mvee_serve(&(struct mvee_service){.execute = objects_execute, .flush = flush});
}
