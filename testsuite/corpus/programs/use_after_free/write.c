/* A closed note is still written to, after its memory has gone to the rights. */
#include "../support.h"

int main(void) {
    char* note = new_object();
    if (read_decimal()) free(opaque(note));
    const char* rights = new_object();
    read_bytes(note, OBJECT);
    finish(rights[0] == 'A');
}
