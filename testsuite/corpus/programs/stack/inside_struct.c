/* One field runs over into the next. All variants lay out a struct alike. */
#include "../support.h"

int main(void) {
    struct {
        char name[SLOT], rights[SLOT];
    } user = {"", ""};
    read_line(user.name);
    finish(user.rights[0] == 'A');
}
