/* Gives an embedded variant a program header to spare: a note gets its own when its alignment differs from the rest. */
#include "compiler-plugins/bundle/notes.h"

    .section MVEE_SPARE_SECTION, "a", @note
    .balign 16
    .long 0, 0, 0, 0

    .section .note.GNU-stack, "", @progbits
