// Allocates, formats and sorts lines, and prints them.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kLines = 1000000 };

static int compare(const void* first, const void* second) {
    return strcmp(*(char* const*)first, *(char* const*)second);
}

int main(void) {
    static char* lines[kLines];
    for (unsigned index = 0; index < kLines; ++index) {
        char line[32];
        snprintf(line, sizeof line, "%x", index * 2654435761U);
        lines[index] = strdup(line);
    }
    qsort((void*)lines, kLines, sizeof *lines, compare);
    for (unsigned index = 0; index < kLines; ++index) puts(lines[index]);
}
