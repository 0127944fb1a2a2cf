/* Too much of a record is sent, and with it a pointer. */
#include "../support.h"

struct {
    char name[SLOT];
    void (*greet)(void);
} user = {"alice", intended};

int main(void) {
    send_bytes(user.name, read_decimal());
    user.greet();
}
