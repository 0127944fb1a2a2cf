#include <stdint.h>

__attribute__((visibility("hidden"))) const intptr_t __mvee_forward = 0, __mvee_reversed = -1;
