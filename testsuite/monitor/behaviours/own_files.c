#include "check.h"

int main(int count, char** arguments) {
    char text[4096] = {0};
    CHECK(count == 1 && readlink("/proc/self/exe", text, sizeof text - 1) > 0 && strcmp(text, arguments[0]) == 0);
    CHECK(read(open("/proc/self/cmdline", O_RDONLY), text, sizeof text) == (ssize_t)strlen(arguments[0]) + 1);

    /* This finds the stack in /proc/self/maps. */
    pthread_attr_t attributes;
    void* stack = NULL;
    size_t size = 0;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0 &&
          pthread_attr_getstack(&attributes, &stack, &size) == 0);
    CHECK((size_t)(text - (char*)stack) < size);
}
