/* One write through a pointer that an overflow inside a struct has replaced. */
#include "../support.h"

char rights[SLOT], visits;
struct {
    char name[SLOT];
    char* counter;
} user = {"", &visits};

int main(void) {
    read_bytes(user.name, sizeof user);
    ++*user.counter;
    finish(rights[0] != 0);
}
