#include "check.h"

int main(void) {
    const pid_t child = fork();
    if (child == 0) _exit(setsid() == getpid() && raise(SIGSTOP) == 0 ? 3 : 0);
    int status = 0;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && kill(child, SIGCONT) == 0);
    SHOW(WEXITSTATUS(status_of(child)));
}
