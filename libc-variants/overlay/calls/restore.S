#include "call_numbers.h"

/* The offset of a register in the ucontext_t that the kernel has left on the stack. */
#define SAVED(index) (40 + 8 * (index))

/* Unwinders know the usual trampoline by its bytes. This one has other bytes, so it describes the frame. */
.macro saved_at dwarf_number, offset
    .cfi_escape 0x10, \dwarf_number, 3, 0x77, (\offset & 0x7f) | 0x80, \offset >> 7
.endm

    .section .text.__restore_rt, "ax", @progbits
    .cfi_startproc simple
    .cfi_signal_frame
    .cfi_escape 0x0f, 4, 0x77, (SAVED(15) & 0x7f) | 0x80, SAVED(15) >> 7, 0x06
    .set .Lindex, 0
    .irp dwarf_number, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16
    saved_at \dwarf_number, (40+8*.Lindex)
    .set .Lindex, .Lindex + 1
    .endr
    nop                         /* An unwinder looks up the byte before a return address. */
    .hidden __restore_rt
function __restore_rt
    trapping_call SYS_rt_sigreturn
    .cfi_endproc
    .size __restore_rt, . - __restore_rt
