/* strcpy() runs out of its frame, into the caller's. */
#include "../support.h"

__attribute__((noinline)) static void greet(const char* line, const char* rights) {
    char name[SLOT];
    opaque(strcpy(name, line));
    finish(rights[0] == 'A');
}

int main(void) {
    char rights[PLENTY] = "";
    char* line = malloc(PLENTY);
    read_line(line);
    greet(line, opaque(rights));
}
