#include "check.h"

static void nothing(int, siginfo_t*, void*) {}

int main(int count, char** arguments) {
    if (count == 1) {
        handle(SIGUSR1, nothing, 0);
        signal(SIGUSR2, SIG_IGN);
        set_blocked(SIGHUP, SIG_BLOCK);
        CHECK(open("/", O_RDONLY | O_CLOEXEC) == 3 && open("/", O_RDONLY) == 4);
        SHOW(execl("/dev/null", "null", NULL));
        execl("/proc/self/exe", "again", "", NULL);
    }
    sigset_t mask;
    CHECK(strcmp(arguments[0], "again") == 0 && sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGHUP));
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    SHOW(fcntl(3, F_GETFD));
    SHOW(fcntl(4, F_GETFD));
}
