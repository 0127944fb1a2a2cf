/* A field width in the user's template makes sprintf() overflow its buffer. */
#include "../support.h"

int main(void) {
    char* reply = new_object();
    const char* rights = new_object();
    char format[16] = "";
    read_bytes(format, sizeof format - 1);
    sprintf(reply, format, 7);
    finish(rights[0] != 0);
}
