#include <cpuid.h>
#include <sys/random.h>
#include <x86intrin.h>

#include "check.h"

int main(void) {
    unsigned words[4] = {0};
    unsigned long long numbers[3] = {__rdtsc(), __rdtscp(words), 0};
    __cpuid(1, words[0], words[1], words[2], words[3]);
    CHECK(getrandom(&numbers[2], sizeof numbers[2], 0) == sizeof numbers[2]);
    /* Variants that saw different values would now diverge. */
    const int file = make_file("file", 0);
    CHECK(write(file, numbers, sizeof numbers) > 0 && write(file, words, sizeof words) > 0);
    char name[] = "temporaryXXXXXX";
    CHECK(mkstemp(name) >= 0 && numbers[1] >= numbers[0]);
}
