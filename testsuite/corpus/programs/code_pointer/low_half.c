/* A name runs over only the low half of a function pointer, so the high address bits need not be known. */
#include "../support.h"

int main(void) {
    struct {
        char name[SLOT];
        void (*greet)(void);
    } user = {"", intended};
    read_bytes(user.name, SLOT + 4);
    user.greet();
}
