/* A name of the greatest length has no NUL, so it is printed together with what follows. */
#include "../support.h"

int main(void) {
    char secret[PLENTY] = MARKER, name[SLOT] = "";
    opaque(secret);
    read_bytes(name, sizeof name);
    send_bytes(name, strlen(name));
    finish(false);
}
