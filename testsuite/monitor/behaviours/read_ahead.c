#include "check.h"

int main(void) {
    const int writer = make_file("file", 0);
    for (int line = 0; line < 100; ++line) dprintf(writer, "%03d\n", line);
    const int reader = open("file", O_RDONLY);
    char text[8] = {0};
    for (int round = 0; round < 120; ++round) {
        SHOW(read(reader, text, round % 5 == 0 ? 7 : 4));
        puts(text);
        if (round % 30 == 9) CHECK(pwrite(writer, "new", 3, lseek(reader, 0, SEEK_CUR)) == 3);
        if (round == 70 && fork() == 0) _exit(read(reader, text, 4) != 4);
        if (round == 70) wait(NULL);
    }
}
