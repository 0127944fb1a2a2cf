#include "connection.h"

int main(void) {
    const struct Connection ends = connect_ends();
    char text[16] = {0};
    ask(ends, "abcdefgh");
    SHOW(read(ends.server, text, 3));
    SHOW(recv(ends.server, text + 3, 2, MSG_PEEK));
    SHOW(read(ends.server, text + 3, 12));
    SHOW(read(ends.server, text, 12));
    puts(text);

    /* Input that was announced and not read is still there, for a duplicate too. */
    ask(ends, "later");
    SHOW(read(dup(ends.server), text, 2));
    SHOW(read(ends.server, text, 12));
}
