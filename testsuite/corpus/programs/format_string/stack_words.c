/* The user's template prints words of the stack, and a key is among them. */
#include "../support.h"

int main(void) {
    uint64_t key[4] = {0x5ec2e7, 0x5ec2e7, 0x5ec2e7, 0x5ec2e7};
    opaque(key);
    char* format = calloc(1, PLENTY);
    read_line(format);
    dprintf(STDOUT_FILENO, format, 0);
    finish(false);
}
