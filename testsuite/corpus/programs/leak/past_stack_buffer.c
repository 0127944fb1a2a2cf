/* A reply of unchecked length runs on into a secret in the same frame. */
#include "../support.h"

int main(void) {
    char secret[SLOT] = MARKER, reply[SLOT] = "hello";
    opaque(secret);
    send_bytes(reply, read_decimal());
    finish(false);
}
