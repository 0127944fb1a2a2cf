/* A reply is sent without having been filled, from where a secret was. */
#include "../support.h"

__attribute__((noinline)) static void use_secret(void) {
    char copies[SLOT][8];
    for (int i = 0; i < SLOT; ++i) strcpy(opaque(copies[i]), MARKER);
}

__attribute__((noinline)) static void answer(long is_unknown) {
    char reply[SLOT * 4];
    if (!is_unknown) strncpy(reply, "hello", sizeof reply);
    send_bytes((char*)opaque(reply) + SLOT, SLOT);
}

int main(void) {
    const long is_unknown = read_decimal();
    use_secret();
    answer(is_unknown);
    finish(false);
}
