#include <sched.h>
#include <spawn.h>

#include "check.h"

static int shared;

static int die(void*) {
    shared = 1;
    return kill(getpid(), SIGKILL);
}

int main(void) {
    static char stack[1 << 16];
    pid_t child = 0;
    SHOW(posix_spawn(&child, "/missing", NULL, NULL, (char*[]){"missing", NULL}, environ));
    SHOW(posix_spawn(&child, "/bin/false", NULL, NULL, (char*[]){"false", NULL}, environ));
    SHOW(status_of(child));
    SHOW(status_of(clone(die, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL)));
    SHOW(shared);
    SHOW(wait(NULL));
}
