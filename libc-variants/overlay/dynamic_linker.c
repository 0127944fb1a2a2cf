/* musl's dynamic linker as a part of the program. The program exports libc to its libraries, so that each variant has
 * its own shuffled libc and needs no file of the toolchain to run. */
#define _GNU_SOURCE
#define SYSCALL_NO_TLS 1
#include "dynlink.h"

/* The start file has done the first stage, and goes on by itself after the last. */
#define __dls2 __unused_dls2
#undef CRTJMP
#define CRTJMP(entry, stack) return

#include <ldso/dynlink.c> /* NOLINT(bugprone-suspicious-include) */

hidden void __mvee_load_libraries(unsigned char* base, size_t* stack, size_t* auxv) {
    static size_t no_dynamic_entries[2];
    const Ehdr* header = (const Ehdr*)base;

    ldso.base = base;
    ldso.name = ldso.shortname = "libc.so";
    ldso.phdr = (Phdr*)(base + header->e_phoff);
    ldso.phnum = header->e_phnum;
    ldso.phentsize = header->e_phentsize;
    kernel_mapped_dso(&ldso);
    decode_dyn(&ldso);

    /* "libc.so" is only a second name for the program's symbols. The segments, relocations and constructors belong to
     * the entry that the last stage makes for the program. */
    ldso.phdr = 0;
    ldso.phnum = 0;
    ldso.map_len = 0;
    ldso.dynv = no_dynamic_entries;
    ldso.relocated = 1;
    __dls2b(stack, auxv);

    /* The last stage has mistaken the program's malloc for a replacement. */
    __malloc_replaced = __aligned_alloc_replaced = 0;
}
