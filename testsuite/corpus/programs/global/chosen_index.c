/* One write at an unchecked index into a table. */
#include "../support.h"

char votes[SLOT], rights[SLOT];

int main(void) {
    ++votes[read_binary()];
    finish(*(char*)opaque(rights) != 0);
}
