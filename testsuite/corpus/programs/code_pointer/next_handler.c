/* A bound that is one too high reaches the next handler in the same table. */
#include "../support.h"

enum { PUBLIC_HANDLERS = 2 };
void (*handlers[])(void) = {intended, intended, forbidden};

int main(void) {
    const unsigned long command = read_decimal();
    if (command <= PUBLIC_HANDLERS) handlers[command]();
}
