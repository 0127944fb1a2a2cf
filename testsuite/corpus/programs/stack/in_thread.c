/* sprintf() overflows a buffer on a second thread's stack. */
#include <pthread.h>

#include "../support.h"

static void* serve(void* line) {
    char rights[PLENTY] = "", greeting[SLOT];
    opaque(rights);
    sprintf(opaque(greeting), "Hello, %s", (char*)line);
    finish(rights[0] == 'A');
}

int main(void) {
    char line[PLENTY];
    read_line(line);
    pthread_t thread;
    pthread_create(&thread, NULL, serve, line);
    pthread_join(thread, NULL);
}
