#include <sys/signalfd.h>

#include "check.h"

int main(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    set_blocked(SIGCHLD, SIG_BLOCK);
    const pid_t child = fork();
    if (child == 0) _exit(5);
    struct signalfd_siginfo info;
    CHECK(read(signalfd(-1, &set, 0), &info, sizeof info) > 0 && info.ssi_pid == (unsigned)child);
    SHOW(info.ssi_status);
}
