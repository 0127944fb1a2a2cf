#include "check.h"

int main(void) {
    const size_t size = (5 << 20) + 3;
    char* sent = map(size, MAP_PRIVATE, -1);
    char* received = map(size, MAP_PRIVATE, -1);
    for (size_t i = 0; i < size; i += 511) sent[i] = (char)(i >> 9);
    const int file = make_file("file", 0);
    SHOW(write(file, sent, size));
    SHOW(pread(file, received, size + 100, 0));
    CHECK(memcmp(sent, received, size) == 0);
}
