/* A name runs over into another thread-local variable. */
#include "../support.h"

_Thread_local char name[SLOT], rights[SLOT];

int main(void) {
    read_line(name);
    finish(rights[0] == 'A');
}
