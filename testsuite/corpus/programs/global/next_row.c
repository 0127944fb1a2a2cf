/* A row of a table runs over into the next. All variants lay out an array alike. */
#include "../support.h"

char roles[2][SLOT] = {"guest", "guest"};

int main(void) {
    read_line(roles[0]);
    finish(strcmp(roles[1], "admin") == 0);
}
