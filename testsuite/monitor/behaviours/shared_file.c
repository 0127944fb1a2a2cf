#include "check.h"

int main(void) {
    const int file = make_file("file", 10000);
    char* memory = map(16384, MAP_SHARED, file);
    char text[8] = {0};
    memset(memory, 'm', 9000);
    CHECK(pread(file, text, 4, 8998) == 4 && pwrite(file, "new", 3, 4095) == 3);
    SHOW(strlen(text));
    SHOW(write(STDOUT_FILENO, memory + 4094, 5));
    const pid_t child = fork();
    if (child == 0) _exit(*(volatile char*)(memory + 13000));
    SHOW(WTERMSIG(status_of(child)));
}
