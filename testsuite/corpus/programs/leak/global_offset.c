/* A page is read from an unchecked offset. */
#include "../support.h"

char page[SLOT] = "some public text", secret[SLOT] = MARKER;

int main(void) {
    opaque(secret);
    send_bytes(page + read_binary(), 8);
    finish(false);
}
