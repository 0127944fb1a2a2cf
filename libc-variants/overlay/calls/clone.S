#include "call_numbers.h"

#define CLONE_THREAD 0x10000

/* int __clone(function, stack, flags, argument, parent_tid, tls, child_tid) */
    .hidden __clone
function __clone
    test $CLONE_THREAD, %edx
    jz 1f
    mov __libc_single_threaded@GOTPCREL(%rip), %rax
    movb $0, (%rax)
1:  and $-16, %rsi
    sub $16, %rsi
    mov %rdi, (%rsi)            /* The child finds its function and argument on its stack. */
    mov %rcx, 8(%rsi)
    mov %edx, %edi
    mov %r8, %rdx
    mov 8(%rsp), %r10
    mov %r9, %r8
    trapping_call SYS_clone
    test %eax, %eax
    jz 2f
    ret
2:  xor %ebp, %ebp
    pop %rax
    pop %rdi
    call *%rax
    mov %eax, %edi
    trapping_call SYS_exit
    hlt
