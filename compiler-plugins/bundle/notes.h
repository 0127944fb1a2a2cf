/* The ELF notes of a built program. Shared by C++ and assembly. */
#pragma once

#define MVEE_NOTE_NAME "mvee"

/* Asks the monitor for permuted call numbers and for the agent's entry. */
#define MVEE_NOTE_CALL_NUMBERS 1
#define MVEE_CALL_NUMBERS_VERSION 1

/* Leads to the embedded variants. */
#define MVEE_NOTE_BUNDLE 2
#define MVEE_BUNDLE_VERSION 1

/* Sections that mvee-ld fills or reuses. */
#define MVEE_PAYLOAD_SECTION ".mvee.bundle"
#define MVEE_SPARE_SECTION ".note.mvee.spare"
