/* A name runs over the function pointer in the same struct. */
#include "../support.h"

int main(void) {
    struct {
        char name[SLOT];
        void (*greet)(void);
    } user = {"", intended};
    read_bytes(user.name, sizeof user);
    user.greet();
}
