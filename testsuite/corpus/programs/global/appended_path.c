/* strcat() runs over into the name of the file that is then looked for. */
#include "../support.h"

char title[SLOT] = "Page: ", path[SLOT] = "no such page";

int main(void) {
    char line[PLENTY];
    read_line(line);
    strcat(opaque(title), line);
    finish(access(path, F_OK) == 0);
}
