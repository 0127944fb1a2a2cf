/* %n writes through a pointer that is passed as an argument, and so is right in every variant. */
#include "../support.h"

int main(void) {
    char role[SLOT] = "guest", format[SLOT] = "", entry[PLENTY];
    read_bytes(format, sizeof format - 1);
    snprintf(entry, sizeof entry, format, role);
    finish(role[0] == 'A');
}
