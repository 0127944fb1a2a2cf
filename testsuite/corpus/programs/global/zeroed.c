/* A name runs over into another zeroed variable. */
#include "../support.h"

char name[SLOT], rights[SLOT];

int main(void) {
    read_line(name);
    finish(rights[0] == 'A');
}
