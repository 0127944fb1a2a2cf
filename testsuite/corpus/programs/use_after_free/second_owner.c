/* A closed note is written to when its memory has its second new owner, which is the same in all variants. */
#include "../support.h"

int main(void) {
    char* note = new_object();
    if (read_decimal()) free(opaque(note));
    free(new_object());
    const char* rights = new_object();
    read_bytes(note, OBJECT);
    finish(rights[0] == 'A');
}
