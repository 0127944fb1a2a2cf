/* A name runs over into the next object. */
#include "../support.h"

int main(void) {
    char* name = new_object();
    const char* rights = new_object();
    read_line(name);
    finish(rights[0] == 'A');
}
