/* An array is sized by the length that the input claims, and filled with the length that it has. */
#include "../support.h"

int main(void) {
    char rights[SLOT * 4] = "";
    opaque(rights);
    char body[read_decimal()];
    read_line(body);
    finish(memchr(opaque(rights), 'A', sizeof rights) != NULL);
}
