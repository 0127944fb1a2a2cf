/* A session is used after its end, when its memory holds a message from the user. */
#include "../support.h"

int main(void) {
    const char* session = new_object();
    if (read_decimal()) free(opaque(session));
    read_bytes(new_object(), OBJECT);
    finish(strcmp(session, "admin") == 0);
}
