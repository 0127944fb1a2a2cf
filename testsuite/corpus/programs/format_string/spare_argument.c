/* The user's template can print an argument that is meant for other templates. No address is involved. */
#include "../support.h"

int main(void) {
    char format[SLOT] = "";
    read_bytes(format, sizeof format - 1);
    dprintf(STDOUT_FILENO, format, "alice", MARKER);
    finish(false);
}
