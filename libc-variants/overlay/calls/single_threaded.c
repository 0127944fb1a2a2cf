/* As in glibc: true until the first thread is started. The heap reads it to skip its lock. */
char __libc_single_threaded = 1;
