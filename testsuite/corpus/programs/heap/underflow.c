/* Text is aligned to the right of a field, and too long a text starts before it. */
#include "../support.h"

int main(void) {
    const char* rights = new_object();
    char* field = new_object();
    char line[PLENTY];
    read_line(line);
    memcpy(field + OBJECT - strlen(line), line, strlen(line));
    finish(rights[OBJECT - 1] == 'A');
}
