#include <sys/resource.h>

#include "check.h"

int main(void) {
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 512 << 20}) == 0);
    SHOW(mmap(NULL, 1 << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char* memory = map(1 << 20, MAP_PRIVATE, -1);
    memory[5] = 7;
    memory = mremap(memory, 1 << 20, 64 << 20, MREMAP_MAYMOVE);
    SHOW(memory[5] + memory[60 << 20]);
}
