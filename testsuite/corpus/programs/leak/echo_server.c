/* A server echoes as many bytes as the client claims to have sent. */
#include "../support.h"

int main(int count, char** arguments) {
    if (count != 2) return 2;
    accept_client(arguments[1]);
    char* payload = new_object();
    strcpy(new_object(), MARKER);
    const long claimed = read_decimal();
    read_bytes(payload, 4);
    send_bytes(payload, claimed);
    finish(false);
}
