#include <sys/syscall.h>

    .text
    .globl blocking_syscall, blocking_syscall_instruction, return_from_signal
blocking_syscall:
    .cfi_startproc
    mov %rdi, %rax
    mov (%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
    xor %ecx, %ecx
blocking_syscall_instruction:
    syscall
    ret
    .cfi_endproc

return_from_signal:
    mov $SYS_rt_sigreturn, %rax
    syscall

    .section .note.GNU-stack, "", @progbits
