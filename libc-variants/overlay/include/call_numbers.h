/* What the monitor hands to a variant that asks for permuted call numbers. Shared by C and assembly. */
#pragma once

#define AT_MVEE_CALL_NUMBERS 0x6d760001
#define AT_MVEE_AGENT 0x6d760002
#define MVEE_CALL_COUNT 512

#ifdef __ASSEMBLER__
/* clang-format off */
#include <bits/errno.h>
#include <bits/syscall.h>

    .hidden __mvee_call_numbers, __mvee_agent

/* Turns the standard number in %rax into this variant's. Clobbers %r11 and the flags, as the call itself will. */
.macro permute
    mov __mvee_call_numbers(%rip), %r11
    test %r11, %r11
    jz .Lnative\@
    movzwl (%r11,%rax,2), %eax
.Lnative\@:
.endm

/* Makes the call whose standard number is in %rax: through the agent if there is one, which spares a trap. */
.macro direct_call
    cmpq $0, __mvee_agent(%rip)
    je .Lkernel\@
    cmp $MVEE_CALL_COUNT, %rax
    jb .Lknown\@
    mov $-ENOSYS, %rax
    jmp .Ldone\@
.Lknown\@:
    permute
    lea .Ldone\@(%rip), %rcx
    jmp *__mvee_agent(%rip)
.Lkernel\@:                     /* The agent also comes back to here, to restart a call. */
    syscall
.Ldone\@:
.endm

/* A call that must not go to the agent directly, as it changes stacks or registers, or its address matters. */
.macro trapping_call number
    mov $\number, %eax
    permute
    syscall
.endm

.macro function name
    .section .text.\name, "ax", @progbits
    .global \name
    .type \name, @function
\name:
.endm
/* clang-format on */
#else
#include <features.h>
#include <stdint.h>

/* Both are null in a native run. */
extern hidden const uint16_t* __mvee_call_numbers;
extern hidden void* __mvee_agent;
#endif
