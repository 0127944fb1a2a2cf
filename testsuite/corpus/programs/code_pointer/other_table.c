/* An unchecked offset into a table of handlers reaches another table. */
#include "../support.h"

void (*public_handlers[2])(void) = {intended, intended};
void (*private_handlers[2])(void) = {forbidden, forbidden};

int main(void) {
    opaque(private_handlers);
    void (**handler)(void) = opaque((char*)public_handlers + read_binary());
    (*handler)();
}
