/* An index is checked against the upper bound only. */
#include "../support.h"

int main(void) {
    char votes[PLENTY] = "", rights[SLOT] = "";
    opaque(votes);
    opaque(rights);
    const long index = read_decimal();
    if (index < PLENTY) ++votes[index];
    opaque(votes);
    finish(rights[0] != 0);
}
