/* An error path frees a request again, so two later objects share their memory. */
#include "../support.h"

int main(void) {
    char* request = new_object();
    free(opaque(request));
    const char* rights = new_object();
    if (read_decimal()) free(request);
    read_bytes(new_object(), OBJECT);
    finish(rights[0] == 'A');
}
