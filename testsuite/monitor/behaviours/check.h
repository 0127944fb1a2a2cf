/* Each program here shows one behaviour. It must pass on Linux, and print the same under the monitor. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) check((condition) != 0, #condition, __LINE__)
#define SHOW(call) show(#call, (errno = 0, (long)(call)))

static inline void check(int holds, const char* text, int line) {
    if (holds) return;
    dprintf(STDERR_FILENO, "line %d: %s (%m)\n", line, text);
    _exit(1);
}

static inline void show(const char* text, long result) {
    dprintf(STDOUT_FILENO, "%s = %ld %s\n", text, result, result == -1 ? strerrorname_np(errno) : "");
}

static inline int status_of(pid_t child) {
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags) {
    const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static inline void set_blocked(int signal, int how) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline pthread_t spawn(void* (*function)(void*), void* argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline char* map(size_t size, int flags, int fd) {
    char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline int make_file(const char* name, off_t size) {
    const int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(fd >= 0 && ftruncate(fd, size) == 0);
    return fd;
}
