#include "monitor/supervisor/filter.h"

#include <linux/futex.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>
#include <memory>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"

namespace mvee::supervisor {
namespace {

class Filter {
public:
    Filter() { seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS); }

    void add(uint32_t action, int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
        check(seccomp_rule_add_array(context_.get(), action, call, conditions.size(), conditions.begin()));
    }
    void prefer(int call) { seccomp_syscall_priority(context_.get(), call, UINT8_MAX); }

    std::string compile() const {
        const Descriptor file = make_memory_file({});
        check(seccomp_export_bpf(context_.get(), file.get()));
        return read_file(link_to(file.get()));
    }

private:
    static void check(int result) {
        if (result != 0) throw std::system_error(-result, std::generic_category(), "cannot build the seccomp filter");
    }

    std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_{seccomp_init(SCMP_ACT_KILL_PROCESS), seccomp_release};
};

scmp_arg_cmp equals(unsigned argument, uint64_t value) { return {argument, SCMP_CMP_EQ, value, 0}; }

}  // namespace

std::string compile_filter() {
    Filter filter;
    // A variant's only descriptors are its socket to the supervisor and files that are open for reading alone. So
    // neither a write nor a mapping can change anything outside it.
    for (const int call :
         {SCMP_SYS(sched_yield), SCMP_SYS(clock_gettime), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
          SCMP_SYS(mmap), SCMP_SYS(munmap), SCMP_SYS(mprotect), SCMP_SYS(mremap), SCMP_SYS(mlock2), SCMP_SYS(munlock),
          SCMP_SYS(mlockall), SCMP_SYS(munlockall), SCMP_SYS(recvmsg), SCMP_SYS(write), SCMP_SYS(close),
          SCMP_SYS(arch_prctl), SCMP_SYS(exit_group)}) {
        filter.add(SCMP_ACT_ALLOW, call);
    }
    for (const int operation : {FUTEX_WAIT, FUTEX_WAKE})
        filter.add(SCMP_ACT_ALLOW, SCMP_SYS(futex), {equals(1, operation)});
    for (const int advice : {MADV_DONTNEED, MADV_REMOVE, MADV_DONTFORK, MADV_DOFORK, MADV_WIPEONFORK, MADV_KEEPONFORK,
                             MADV_HUGEPAGE, MADV_NOHUGEPAGE}) {
        filter.add(SCMP_ACT_ALLOW, SCMP_SYS(madvise), {equals(2, advice)});
    }
    for (const int option : {PR_SET_SYSCALL_USER_DISPATCH, PR_SET_TSC}) {
        filter.add(SCMP_ACT_ALLOW, SCMP_SYS(prctl), {equals(0, option)});
    }
    // These fail unless the supervisor is tracing the variant, which it does for one agreed fork.
    filter.add(SCMP_ACT_TRACE(0), SCMP_SYS(clone), {equals(0, CLONE_PARENT | SIGCHLD)});
    filter.add(SCMP_ACT_TRACE(1), SCMP_SYS(prctl), {equals(0, PR_SET_PDEATHSIG), equals(1, SIGKILL)});
    filter.prefer(SCMP_SYS(futex));
    return filter.compile();
}

}  // namespace mvee::supervisor
