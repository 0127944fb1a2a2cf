#include "call_numbers.h"

/* Unmaps the thread's own stack and ends the thread. */
function __unmapself
    trapping_call SYS_munmap
    xor %edi, %edi
    trapping_call SYS_exit
