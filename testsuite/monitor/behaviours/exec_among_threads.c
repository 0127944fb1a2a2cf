#include "check.h"

static void* rest(void*) { return (void*)(long)pause(); }

static void* replace(void*) { return (void*)(long)execl("/bin/echo", "echo", "replaced", NULL); }

int main(void) {
    spawn(rest, NULL);
    spawn(replace, NULL);
    pthread_exit(NULL);
}
