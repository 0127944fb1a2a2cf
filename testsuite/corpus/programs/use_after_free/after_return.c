/* A local is written to after its function has returned, when the next call has the same frame. */
#include "../support.h"

static char* note;

__attribute__((noinline)) static void handle_request(void) {
    char local[SLOT] = "";
    opaque(local);
    if (note != NULL) {
        read_bytes(note, SLOT);
        finish(local[0] == 'A');
    }
    note = opaque(read_decimal() ? local : new_object());
}

int main(void) {
    handle_request();
    handle_request();
    finish(false);
}
