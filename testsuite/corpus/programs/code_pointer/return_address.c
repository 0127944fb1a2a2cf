/* A request runs over the return address. */
#include "../support.h"

__attribute__((noinline)) static void read_request(void) {
    char request[SLOT];
    read_bytes(request, PLENTY);
    opaque(request);
}

int main(void) {
    read_request();
    intended();
}
