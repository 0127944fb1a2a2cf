/* A decoder trusts the run lengths in an image file. */
#include "../support.h"

int main(int count, char** arguments) {
    FILE* file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (file == NULL) return 2;
    char* pixels = new_object();
    const char* rights = new_object();
    for (unsigned char run[2]; fread(run, sizeof run, 1, file) == 1; pixels += run[0]) memset(pixels, run[1], run[0]);
    finish(rights[0] == 'A');
}
