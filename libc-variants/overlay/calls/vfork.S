#include "call_numbers.h"

    .hidden __syscall_ret
function vfork
    pop %rdx                    /* The child would overwrite the return address. */
    trapping_call SYS_vfork
    push %rdx
    mov %rax, %rdi
    jmp __syscall_ret
