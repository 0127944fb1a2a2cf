// The file service.
#include "requests.h"

int main(void) {
    files_load();
    return mvee_serve(&(struct mvee_service){.execute = files_execute, .read = files_read, .flush = files_flush});
}
