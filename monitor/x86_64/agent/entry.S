// The ways into and out of the agent. They keep every register, and touch nothing on the program's stack.
#include <sys/syscall.h>

.macro function name
    .globl \name
    .hidden \name
    \name:
.endm

    .text
function _start
    call relocate_agent
    call start_agent

// Takes the place of a system call instruction. rcx holds the address that follows it.
function call_entry
    mov %rcx, entry_instruction_pointer(%rip)
    lea handle_call(%rip), %r11
    mov %r11, handler(%rip)
    jmp save_registers

// A signal handler returns here instead of to the program.
function trap_entry
    mov %rax, spare(%rip)
    lea handle_trap(%rip), %rax
    mov %rax, handler(%rip)
    mov spare(%rip), %rax

save_registers:
    mov %rsp, program_stack(%rip)
    mov registers_end(%rip), %rsp
    pushfq
    push entry_instruction_pointer(%rip)
    push program_stack(%rip)
    .irp register, rcx, rax, rdx, rbx, rbp, rsi, rdi, r15, r14, r13, r12, r11, r10, r9, r8
    push %\register
    .endr
    cld
    call *handler(%rip)
    mov %rsp, %rdi

function resume_program
    mov %rdi, %rsp
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    pop %\register
    .endr
    pop program_stack(%rip)
    pop entry_instruction_pointer(%rip)
    testb $1, 1(%rsp)
    jnz step_program
    popfq
    mov program_stack(%rip), %rsp
    jmp *entry_instruction_pointer(%rip)

// Only iretq sets the step flag and jumps in one instruction.
step_program:
    pop spare(%rip)
    push $0x2b
    push program_stack(%rip)
    push spare(%rip)
    push $0x33
    push entry_instruction_pointer(%rip)
    iretq

function switch_stacks
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

function return_from_trap
    mov $SYS_rt_sigreturn, %eax
    syscall
    ud2

function guarded_copy
    mov %rdx, %rcx
function guarded_copy_instruction
    rep movsb
function guarded_copy_recovery
    mov %rcx, %rax
    ret

// What the compiler expects of a C library.

function memmove
    mov %rdi, %rax
    sub %rsi, %rax
    cmp %rdx, %rax
    jae memcpy
1:  cmp $8, %rdx
    jb 2f
    sub $8, %rdx
    mov (%rsi,%rdx), %rax
    mov %rax, (%rdi,%rdx)
    jmp 1b
2:  sub $1, %rdx
    jb 3f
    mov (%rsi,%rdx), %al
    mov %al, (%rdi,%rdx)
    jmp 2b
3:  mov %rdi, %rax
    ret

function memcpy
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret

function memset
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

function bcmp
function memcmp
    xor %eax, %eax
    xor %ecx, %ecx
1:  cmp %rcx, %rdx
    je 2f
    movzbl (%rdi,%rcx), %eax
    movzbl (%rsi,%rcx), %r8d
    inc %rcx
    sub %r8d, %eax
    jz 1b
2:  ret

    .bss
    .balign 8
function registers_end
    .zero 8
function entry_instruction_pointer
    .zero 8
program_stack:
    .zero 8
handler:
    .zero 8
spare:
    .zero 8

    .section .note.GNU-stack, "", @progbits
