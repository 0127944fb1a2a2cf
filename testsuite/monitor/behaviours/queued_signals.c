#include "check.h"

static int target;

static void tell(int signal, siginfo_t* info, void*) {
    CHECK(info->si_pid == getpid());
    dprintf(STDOUT_FILENO, "%d %d\n", signal - SIGRTMIN, info->si_ptr == &target ? -1 : info->si_int);
}

int main(void) {
    handle(SIGRTMIN, tell, 0);
    set_blocked(SIGRTMIN, SIG_BLOCK);
    for (long i = 0; i < 20; ++i) CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_ptr = (void*)i}) == 0);
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_ptr = &target}) == 0);
    SHOW(0);
    set_blocked(SIGRTMIN, SIG_UNBLOCK);
}
