#include "call_numbers.h"

    .hidden __mvee_syscall
function __mvee_syscall
    .cfi_startproc
    mov %rcx, %r10
    mov 8(%rsp), %rax
    direct_call
    ret
    .cfi_endproc
    .size __mvee_syscall, . - __mvee_syscall

    .section .bss.__mvee_call_numbers, "aw", @nobits
    .balign 8
    .global __mvee_call_numbers, __mvee_agent
__mvee_call_numbers:
    .quad 0
__mvee_agent:
    .quad 0
