/* The note that leads to the embedded variants. mvee-ld fills the last section with the payload. */
#include "compiler-plugins/bundle/notes.h"

    .section .note.mvee.bundle, "a", @note
    .balign 4
    .long 2f - 1f, 4f - 3f, MVEE_NOTE_BUNDLE
1:  .asciz MVEE_NOTE_NAME
2:  .balign 4
3:  .long MVEE_BUNDLE_VERSION
    .long payload - .
4:

    .section .note.GNU-stack, "", @progbits

    .section MVEE_PAYLOAD_SECTION, "a", @progbits
    .balign 4096
payload:
    .byte 0
