/* The start of every program: it relocates itself, learns its call numbers, and only then makes a system call. */
#define START "_start"
#define _dlstart_c _start_c
#include <ldso/dlstart.c> /* NOLINT(bugprone-suspicious-include) */

#include "call_numbers.h"
#include "compiler-plugins/bundle/notes.h"

int main(int, char**, char**);
int __libc_start_main(int (*)(int, char**, char**), int, char**, void (*)(void), void (*)(void), void (*)(void));
/* Linked only into programs that use shared libraries. */
weak hidden void __mvee_load_libraries(unsigned char* base, size_t* stack, size_t* auxv);

__attribute__((used, section(".note.mvee.calls"), aligned(4))) static const struct {
    Elf64_Nhdr header;
    char name[(sizeof MVEE_NOTE_NAME + 3) & -4];
    uint32_t version;
} request = {
    {sizeof MVEE_NOTE_NAME, sizeof(uint32_t), MVEE_NOTE_CALL_NUMBERS}, MVEE_NOTE_NAME, MVEE_CALL_NUMBERS_VERSION};

hidden void __dls2(unsigned char* base, size_t* stack) {
    const int argc = (int)stack[0];
    size_t* auxv = stack + 1 + argc + 1;
    while (*auxv++) continue;
    for (const size_t* entry = auxv; entry[0] != AT_NULL; entry += 2) {
        if (entry[0] == AT_MVEE_CALL_NUMBERS) __mvee_call_numbers = (const uint16_t*)entry[1];
        if (entry[0] == AT_MVEE_AGENT) __mvee_agent = (void*)entry[1];
    }
    if (__mvee_load_libraries) __mvee_load_libraries(base, stack, auxv);
    __libc_start_main(main, argc, (char**)(stack + 1), 0, 0, 0);
}
