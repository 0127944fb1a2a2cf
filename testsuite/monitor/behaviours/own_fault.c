#include "check.h"

static char* page;
static char stack[1 << 16];

static void repair(int, siginfo_t* info, void*) {
    CHECK(info->si_addr == page + 9 && (size_t)((char*)__builtin_frame_address(0) - stack) < sizeof stack);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0);
}

int main(void) {
    page = map(4096, MAP_PRIVATE, -1);
    CHECK(sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL) == 0 && mprotect(page, 4096, PROT_NONE) == 0);
    handle(SIGSEGV, repair, SA_ONSTACK | SA_RESETHAND);
    SHOW(++*(volatile char*)(page + 9));
    const pid_t child = fork();
    if (child == 0) __builtin_trap();
    SHOW(WTERMSIG(status_of(child)));
}
