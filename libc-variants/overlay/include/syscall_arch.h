/* Sends all of musl's system calls through one function, with unused arguments zeroed. */
#define __SYSCALL_LL_E(x) (x)
#define __SYSCALL_LL_O(x) (x)

hidden long __mvee_syscall(long a1, long a2, long a3, long a4, long a5, long a6, long number);

static __inline long __syscall6(long n, long a1, long a2, long a3, long a4, long a5, long a6) {
    return __mvee_syscall(a1, a2, a3, a4, a5, a6, n);
}
static __inline long __syscall5(long n, long a1, long a2, long a3, long a4, long a5) {
    return __syscall6(n, a1, a2, a3, a4, a5, 0);
}
static __inline long __syscall4(long n, long a1, long a2, long a3, long a4) { return __syscall5(n, a1, a2, a3, a4, 0); }
static __inline long __syscall3(long n, long a1, long a2, long a3) { return __syscall4(n, a1, a2, a3, 0); }
static __inline long __syscall2(long n, long a1, long a2) { return __syscall3(n, a1, a2, 0); }
static __inline long __syscall1(long n, long a1) { return __syscall2(n, a1, 0); }
static __inline long __syscall0(long n) { return __syscall1(n, 0); }

/* For native runs. The monitor offers no vDSO. */
#define VDSO_USEFUL
#define VDSO_CGT_SYM "__vdso_clock_gettime"
#define VDSO_CGT_VER "LINUX_2.6"
#define VDSO_GETCPU_SYM "__vdso_getcpu"
#define VDSO_GETCPU_VER "LINUX_2.6"

#define IPC_64 0
