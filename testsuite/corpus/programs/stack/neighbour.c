/* A name runs over into the rights beside it. */
#include "../support.h"

int main(void) {
    char rights[PLENTY] = "", name[SLOT];
    opaque(rights);
    read_line(name);
    finish(rights[0] == 'A');
}
