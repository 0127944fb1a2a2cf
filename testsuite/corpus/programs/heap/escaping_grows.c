/* The length is checked before quotes are escaped, which doubles them. */
#include "../support.h"

int main(void) {
    char* escaped = new_object();
    const char* rights = new_object();
    char text[OBJECT] = "";
    read_bytes(text, sizeof text - 1);
    for (const char* next = text; *next != '\0'; ++next) {
        if (*next == '"') *escaped++ = '\\';
        *escaped++ = *next;
    }
    finish(rights[0] != 0);
}
