/* What the corpus's programs share. It is compiled apart, so the optimiser cannot reason a bug away. The worst that
 * any bug here does is to print the marker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARKER "MARKER"

/* Both glibc and the toolchain's heap put objects of OBJECT bytes SLOT bytes apart, and both compilers put a local of
 * PLENTY bytes above a smaller one that is declared after it. So one input suits both. */
enum { OBJECT = 56, SLOT = 64, PLENTY = 4096 };

/* Returns its argument, which the compiler must then take for unknown and in use. */
void* opaque(const void* pointer);

/* A zeroed object of OBJECT bytes on the heap. */
char* new_object(void);

/* These read standard input, without a buffer. */
size_t read_bytes(void* buffer, size_t most);
void read_line(char* buffer); /* Of any length. Stores a NUL in place of the newline. */
int64_t read_binary(void);    /* Eight bytes. */
long read_decimal(void);      /* One line. */

void send_bytes(const void* bytes, size_t size);

/* Prints the marker or "ok", and ends at once, as the stack or the heap may be in ruins. */
_Noreturn void finish(bool took_effect);
void intended(void);
void forbidden(void);

/* Waits for a client on loopback, whose connection becomes standard input and output. */
void accept_client(const char* port);
