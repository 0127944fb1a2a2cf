/* %n in a log message writes to an address that the message itself put on the stack. */
#include "../support.h"

char rights[SLOT], entry[PLENTY];

int main(void) {
    char message[5 * SLOT] = "";
    read_bytes(message, sizeof message - 1);
    snprintf(entry, sizeof entry, message, 0);
    finish(rights[0] != 0);
}
