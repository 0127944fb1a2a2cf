/* A cancelled timer still fires, when its memory holds a message from the user. */
#include "../support.h"

int main(void) {
    void (**timer)(void) = opaque(new_object());
    *timer = intended;
    if (read_decimal()) free(opaque(timer));
    read_bytes(new_object(), OBJECT);
    (*timer)();
}
