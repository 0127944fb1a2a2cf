#include "check.h"

static volatile int count;

static void note(int, siginfo_t*, void*) { ++count; }

int main(void) {
    sigset_t mask;
    sigemptyset(&mask);
    handle(SIGUSR1, note, SA_RESETHAND);
    set_blocked(SIGUSR1, SIG_BLOCK);
    raise(SIGUSR1);
    SHOW(count);
    SHOW(sigsuspend(&mask));
    SHOW(count);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGUSR1));
    CHECK(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
}
