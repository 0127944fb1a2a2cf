/* musl declares the ucontext functions but leaves them out. These are their parts that C cannot express. */
#include "call_numbers.h"

/* Offsets in ucontext_t. */
#define R8 40
#define R9 48
#define R12 72
#define R13 80
#define R14 88
#define R15 96
#define RDI 104
#define RSI 112
#define RBP 120
#define RBX 128
#define RDX 136
#define RCX 152
#define RSP 160
#define RIP 168
#define X87_CONTROL 424
#define MXCSR 448

.macro save_caller
    mov %rbx, RBX(%rdi)
    mov %rbp, RBP(%rdi)
    mov %r12, R12(%rdi)
    mov %r13, R13(%rdi)
    mov %r14, R14(%rdi)
    mov %r15, R15(%rdi)
    mov (%rsp), %rax
    mov %rax, RIP(%rdi)
    lea 8(%rsp), %rax
    mov %rax, RSP(%rdi)
    fnstcw X87_CONTROL(%rdi)
    stmxcsr MXCSR(%rdi)
.endm

    .hidden __mvee_finish_getcontext, __mvee_finish_swapcontext, __mvee_leave_context
    .hidden __mvee_load_context, __mvee_context_returned

function getcontext
    save_caller
    jmp __mvee_finish_getcontext

function swapcontext
    save_caller
    jmp __mvee_finish_swapcontext

function __mvee_load_context
    fldcw X87_CONTROL(%rdi)
    ldmxcsr MXCSR(%rdi)
    mov RBX(%rdi), %rbx
    mov RBP(%rdi), %rbp
    mov R12(%rdi), %r12
    mov R13(%rdi), %r13
    mov R14(%rdi), %r14
    mov R15(%rdi), %r15
    mov RSI(%rdi), %rsi
    mov RDX(%rdi), %rdx
    mov RCX(%rdi), %rcx
    mov R8(%rdi), %r8
    mov R9(%rdi), %r9
    mov RIP(%rdi), %r11
    mov RDI(%rdi), %rax
    mov RSP(%rdi), %rsp
    mov %rax, %rdi
    xor %eax, %eax
    jmp *%r11

/* Where the function of makecontext returns to, with the next context in %rbx. */
function __mvee_context_returned
    mov %rbx, %rdi
    call __mvee_leave_context
    hlt
