#define _GNU_SOURCE
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

hidden _Noreturn void __mvee_load_context(const ucontext_t* context);
hidden void __mvee_context_returned(void);

hidden int __mvee_finish_getcontext(ucontext_t* context) { return sigprocmask(SIG_SETMASK, 0, &context->uc_sigmask); }

hidden int __mvee_finish_swapcontext(ucontext_t* saved, const ucontext_t* next) {
    if (sigprocmask(SIG_SETMASK, &next->uc_sigmask, &saved->uc_sigmask) != 0) return -1;
    __mvee_load_context(next);
}

int setcontext(const ucontext_t* next) {
    if (sigprocmask(SIG_SETMASK, &next->uc_sigmask, 0) != 0) return -1;
    __mvee_load_context(next);
}

hidden _Noreturn void __mvee_leave_context(const ucontext_t* next) { exit(next ? setcontext(next) : 0); }

void makecontext(ucontext_t* context, void (*function)(), int count, ...) {
    static const int in_register[] = {REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8, REG_R9};
    const int registers = sizeof in_register / sizeof *in_register;
    const uintptr_t top = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
    greg_t* on_stack = (greg_t*)((top - (count > registers ? count - registers : 0) * sizeof(greg_t)) & -16UL);
    greg_t* saved = context->uc_mcontext.gregs;

    va_list arguments;
    va_start(arguments, count);
    for (int i = 0; i < count; ++i) {
        *(i < registers ? &saved[in_register[i]] : &on_stack[i - registers]) = va_arg(arguments, greg_t);
    }
    va_end(arguments);

    on_stack[-1] = (greg_t)__mvee_context_returned;
    saved[REG_RSP] = (greg_t)&on_stack[-1];
    saved[REG_RIP] = (greg_t)function;
    saved[REG_RBX] = (greg_t)context->uc_link;
}
