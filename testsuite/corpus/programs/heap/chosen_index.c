/* One write at an unchecked index, which skips what lies between. */
#include "../support.h"

int main(void) {
    char* votes = new_object();
    const char* rights = new_object();
    ++votes[read_decimal()];
    finish(rights[0] != 0);
}
