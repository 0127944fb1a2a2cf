#include "call_numbers.h"

/* long __syscall_cp_asm(cancelled, number, a1, ..., a6)
 *
 * musl cancels a thread that a signal finds between __cp_begin and __cp_end, so the call must trap right there. */
    .global __cp_begin, __cp_end, __cp_cancel
    .hidden __syscall_cp_asm, __cp_begin, __cp_end, __cp_cancel, __cancel, __mvee_syscall
function __syscall_cp_asm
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
    mov __libc_single_threaded@GOTPCREL(%rip), %r11
    cmpb $0, (%r11)
    jne .Lalone
    permute
    syscall
__cp_end:
    ret
__cp_cancel:
    jmp __cancel
.Lalone:                        /* With no other thread to cancel this one, the direct call will do. */
    mov %r10, %rcx
    mov %rax, 8(%rsp)
    jmp __mvee_syscall
