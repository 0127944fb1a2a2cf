/* A name runs over into another initialised variable. */
#include "../support.h"

char name[SLOT] = "nobody", role[SLOT] = "guest";

int main(void) {
    read_line(name);
    finish(strcmp(role, "admin") == 0);
}
