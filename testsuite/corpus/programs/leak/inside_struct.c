/* Too much of a record is sent, and with it the next field. All variants lay out a struct alike. */
#include "../support.h"

int main(void) {
    struct {
        char name[SLOT], secret[SLOT];
    } user = {"alice", MARKER};
    send_bytes(user.name, read_decimal());
    finish(false);
}
