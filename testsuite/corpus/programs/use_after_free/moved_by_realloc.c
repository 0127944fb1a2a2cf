/* A cursor still points to where a text was before it grew. */
#include "../support.h"

int main(void) {
    char* text = new_object();
    char* cursor = opaque(text);
    new_object(); /* Keeps the text from growing in place. */
    const long size = read_decimal();
    if (size > OBJECT) opaque(realloc(text, size));
    const char* rights = new_object();
    read_bytes(cursor, OBJECT);
    finish(rights[0] == 'A');
}
