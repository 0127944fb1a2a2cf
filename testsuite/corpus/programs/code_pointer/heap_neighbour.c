/* A message runs over the callback in the next object. */
#include "../support.h"

int main(void) {
    char* message = new_object();
    void (**on_close)(void) = opaque(new_object());
    *on_close = intended;
    read_bytes(message, PLENTY);
    (*on_close)();
}
