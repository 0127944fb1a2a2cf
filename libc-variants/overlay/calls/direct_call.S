#include "call_numbers.h"

#define ENOSYS 38

    .hidden __mvee_syscall
function __mvee_syscall
    .cfi_startproc
    mov %rcx, %r10
    mov 8(%rsp), %rax
    cmpq $0, __mvee_agent(%rip)
    je .Lkernel
    cmp $MVEE_CALL_COUNT, %rax
    jae .Lunknown
    permute
    lea .Lreturn(%rip), %rcx
    jmp *__mvee_agent(%rip)
.Lkernel:                       /* The agent also comes back to here, to restart a call. */
    syscall
.Lreturn:
    ret
.Lunknown:
    mov $-ENOSYS, %rax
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
