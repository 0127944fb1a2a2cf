#pragma once

#include <stdlib.h>
#include <unistd.h>

__attribute__((cold)) static inline _Noreturn void stop_for_misuse(void) {
    static const char message[] = "heap: the pointer was not allocated, or is already freed\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}
