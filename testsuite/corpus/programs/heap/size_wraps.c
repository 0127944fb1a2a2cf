/* The size of a table wraps around in 16 bits, so too little is allocated. */
#include "../support.h"

int main(void) {
    const size_t rows = read_decimal();
    char* table = malloc((uint16_t)(rows * 8));
    const char* rights = new_object();
    read_bytes(table, rows * 8);
    finish(rights[0] == 'A');
}
