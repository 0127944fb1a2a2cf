/* Each way in which libc makes a system call, and what it must not take from addresses. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

static int never_written[2];

static void by_number(void) {
    CHECK(syscall(SYS_getpid) == getpid());
    CHECK(syscall(SYS_close, -1) == -1 && errno == EBADF);
    CHECK(syscall(100000) == -1 && errno == ENOSYS);
}

static void temporary_names(void) {
    char file[] = "fileXXXXXX", other[] = "fileXXXXXX", folder[] = "folderXXXXXX";
    CHECK(mkstemp(file) >= 0 && mkstemp(other) >= 0 && mkdtemp(folder) && tmpfile());
    CHECK(strcmp(file, other) != 0);
}

static void expect_exit(pid_t child, int wanted) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == wanted);
}

static void processes(void) {
    pid_t child = vfork(); /* NOLINT(bugprone-unsafe-functions): it has a call stub of its own. */
    if (child == 0) _exit(3);
    expect_exit(child, 3);
    CHECK(posix_spawn(&child, "/bin/sh", NULL, NULL, (char*[]){"sh", "-c", "exit 4", NULL}, environ) == 0);
    expect_exit(child, 4);
}

static void write_byte(int number) { (void)!write(never_written[1], &number, 1); }

static void restart_after_signal(void) {
    char byte;
    CHECK(pipe(never_written) == 0);
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_byte, .sa_flags = SA_RESTART}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL) == 0);
    CHECK(read(never_written[0], &byte, 1) == 1 && byte == SIGALRM);
}

static void* wait_for_ever(void* result) {
    char byte;
    (void)!read(never_written[0], &byte, 1);
    return result;
}

static void cancellation(void) {
    pthread_t thread;
    void* result;
    CHECK(pipe(never_written) == 0 && pthread_create(&thread, NULL, wait_for_ever, NULL) == 0);
    usleep(20000);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void* post(void* semaphore) {
    sem_post(semaphore);
    return NULL;
}

static void detached_threads(void) {
    static sem_t done;
    pthread_attr_t detached;
    sem_init(&done, 0, 0);
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < 10; ++i) {
        pthread_t thread;
        CHECK(pthread_create(&thread, &detached, post, &done) == 0 && sem_wait(&done) == 0);
    }
    usleep(20000);
}

int main(int argc, char** argv) {
    static const struct scenario scenarios[] = {SCENARIO(by_number),    SCENARIO(temporary_names),
                                                SCENARIO(processes),    SCENARIO(restart_after_signal),
                                                SCENARIO(cancellation), SCENARIO(detached_threads)};
    return RUN_SCENARIO(argv[argc > 0], scenarios);
}
