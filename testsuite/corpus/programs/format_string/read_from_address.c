/* %s in a message reads from an address that the message itself put on the stack. */
#include "../support.h"

char secret[] = MARKER;

int main(void) {
    char message[5 * SLOT] = "";
    opaque(secret);
    read_bytes(message, sizeof message - 1);
    dprintf(STDOUT_FILENO, message, 0);
    finish(false);
}
