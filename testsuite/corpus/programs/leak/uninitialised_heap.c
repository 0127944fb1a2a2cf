/* More of a reply is sent than was filled, from memory that held a secret. */
#include "../support.h"

int main(void) {
    char* secret = new_object();
    strcpy(secret + 32, MARKER);
    free(opaque(secret));
    char* reply = opaque(malloc(OBJECT));
    strncpy(reply, "hello", 32);
    send_bytes(reply, read_decimal() % OBJECT);
    finish(false);
}
