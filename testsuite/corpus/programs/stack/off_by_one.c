/* The NUL after a name of the greatest length clears a lock. */
#include "../support.h"

int main(void) {
    char locks[PLENTY] = {1}, name[SLOT];
    opaque(locks);
    name[read_bytes(name, sizeof name)] = '\0';
    finish(!locks[0]);
}
