/* An interpreter takes a handler's distance from its first one out of the bytecode. */
#include "../support.h"

int main(void) {
    opaque(forbidden);
    void (*handler)(void) = opaque((char*)intended + read_binary());
    handler();
}
