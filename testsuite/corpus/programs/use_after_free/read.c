/* A closed note is still shown, after its memory has gone to a secret. */
#include "../support.h"

int main(void) {
    char* note = new_object();
    if (read_decimal()) free(opaque(note));
    strcpy(new_object(), MARKER);
    send_bytes(note, OBJECT);
    finish(false);
}
