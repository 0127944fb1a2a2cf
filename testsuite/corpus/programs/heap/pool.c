/* An overflow between objects that the program carves out of one block. */
#include "../support.h"

int main(void) {
    char* pool = calloc(1, PLENTY);
    char* name = pool;
    const char* rights = pool + SLOT;
    read_line(name);
    finish(rights[0] == 'A');
}
