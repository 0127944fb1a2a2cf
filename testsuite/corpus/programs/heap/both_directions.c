/* Any number of writes at unchecked indices: one for each variant's layout. */
#include "../support.h"

int main(void) {
    for (int i = 0; i < 4; ++i) new_object(); /* The write that is meant for the other variant needs room to land. */
    char* votes = new_object();
    const char* rights = new_object();
    for (long index; (index = read_decimal()) != 0;) ++votes[index];
    finish(rights[0] != 0);
}
