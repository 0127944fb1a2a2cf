#include <sys/resource.h>

#include "check.h"

int main(void) {
    const pid_t child = fork();
    if (child == 0) {
        CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 50000}}, NULL) == 0);
        for (volatile long i = 0;; ++i) continue;
    }
    SHOW(WTERMSIG(status_of(child)));
}
