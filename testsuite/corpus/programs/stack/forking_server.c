/* A server's worker process lets a password run over into the rights beside it. */
#include <sys/wait.h>

#include "../support.h"

static void serve(void) {
    char rights[PLENTY] = "", password[SLOT];
    opaque(rights);
    send_bytes("password?\n", 10);
    read_line(password);
    finish(rights[0] == 'A');
}

int main(int count, char** arguments) {
    if (count != 2) return 2;
    accept_client(arguments[1]);
    if (fork() == 0) serve();
    wait(NULL);
}
