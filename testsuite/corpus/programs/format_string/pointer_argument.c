/* The user's template can print an argument as an address. */
#include "../support.h"

int main(void) {
    char format[SLOT] = "";
    read_bytes(format, sizeof format - 1);
    dprintf(STDOUT_FILENO, format, "alice");
    finish(false);
}
