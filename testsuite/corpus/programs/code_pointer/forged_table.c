/* A name runs over the pointer to a table of methods, which then points into the name. */
#include "../support.h"

struct methods {
    void (*greet)(void);
};

const struct methods guest = {intended};
struct {
    char name[SLOT];
    const struct methods* methods;
} user = {"", &guest};

int main(void) {
    read_bytes(user.name, sizeof user);
    user.methods->greet();
}
