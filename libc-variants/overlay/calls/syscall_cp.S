#include "call_numbers.h"

/* long __syscall_cp_asm(cancelled, number, a1, ..., a6)
 *
 * musl cancels a thread that a signal finds between __cp_begin and __cp_end, so the call is made right there. */
    .global __cp_begin, __cp_end, __cp_cancel
    .hidden __syscall_cp_asm, __cp_begin, __cp_end, __cp_cancel, __cancel
function __syscall_cp_asm
    .cfi_startproc
__cp_begin:
    cmpl $0, (%rdi)
    jne __cp_cancel
    mov %rsi, %rax
    mov %rdx, %rdi
    mov %rcx, %rsi
    mov %r8, %rdx
    mov %r9, %r10
    mov 8(%rsp), %r8
    mov 16(%rsp), %r9
    direct_call
__cp_end:
    ret
__cp_cancel:
    jmp __cancel
    .cfi_endproc
    .size __syscall_cp_asm, . - __syscall_cp_asm
