#include <sys/uio.h>

#include "check.h"

int main(void) {
    char* volatile nothing = NULL;
    char* volatile wild = (char*)-4096;
    char* edge = map(8192, MAP_PRIVATE, -1) + 4096;
    memset(edge - 4096, 'a', 4096);
    CHECK(mprotect(edge, 4096, PROT_NONE) == 0);
    const int file = make_file("file", 100);
    const int zeros = open("/dev/zero", O_RDONLY);

    SHOW(read(file, nothing, 10));
    SHOW(read(file, nothing, 0));
    SHOW(read(file, wild, 10));
    SHOW(write(file, edge, 10));
    SHOW(write(file, edge - 3, 10));
    SHOW(syscall(SYS_read, file, edge - 8, -1L));
    SHOW(syscall(SYS_open, edge - 5, O_RDONLY));
    SHOW(syscall(SYS_open, edge - 4096, O_RDONLY));
    SHOW(syscall(SYS_open, nothing, O_RDONLY));
    SHOW(syscall(SYS_fstat, file, edge - 8));
    SHOW(syscall(SYS_pipe, edge));
    SHOW(syscall(SYS_readv, zeros, edge - 8, 2));
    SHOW(syscall(SYS_readv, zeros, edge - 64, 100000));
    SHOW(syscall(SYS_poll, edge - 8, 0x7fffffff, 0));
    SHOW(syscall(SYS_getcwd, edge - 1, 4096));
    SHOW(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, edge));
    SHOW(syscall(SYS_execve, "/bin/true", edge, NULL));
    SHOW(syscall(SYS_read, 1023, edge - 8, 1));
    SHOW(syscall(SYS_mmap, NULL, -1L, PROT_READ, MAP_PRIVATE, file, 0));
}
