#include "monitor/base/host.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "monitor/base/files.h"
#include "monitor/base/mapping.h"

namespace mvee {
namespace {

// A sandbox may answer a call by killing the caller.
bool succeeds_in_child(bool (*trial)()) {
    const pid_t child = fork();
    if (child == 0) _exit(trial() ? 0 : 1);
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool can_filter() {
    sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const sock_fprog program{1, &allow};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) == 0;
}

bool can_dispatch() { return prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) == 0; }

bool can_trace_child() {
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep(1);
        _exit(0);
    }
    const bool is_traced = child > 0 && ptrace(PTRACE_SEIZE, child, nullptr, PTRACE_O_EXITKILL) == 0;
    if (child > 0 && kill(child, SIGKILL) == 0) waitpid(child, nullptr, __WALL);
    return is_traced;
}

bool can_seal_and_populate() {
    const Descriptor file(memfd_create("trial", MFD_ALLOW_SEALING));
    const Mapping page = Mapping::reserve(1);
    return fcntl(file.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE) == 0 && madvise(page.data(), 1, MADV_POPULATE_READ) == 0;
}

bool can_write_code() {
    const Mapping page = Mapping::reserve(1);
    return mprotect(page.data(), 1, PROT_READ | PROT_EXEC) == 0;
}

}  // namespace

std::vector<Requirement> try_requirements() {
    const std::string yama = read_file("/proc/sys/kernel/yama/ptrace_scope");
    const std::string allow = " (systemd: SystemCallFilter=ptrace seccomp)";
    return {
        {"seccomp filters", succeeds_in_child(can_filter), "allow the seccomp call" + allow},
        {"system call user dispatch", succeeds_in_child(can_dispatch), "use Linux 5.14 or later, outside gVisor"},
        {"sealed and populated memory", succeeds_in_child(can_seal_and_populate),
         "use Linux 5.14 or later, and allow memfd_create"},
        {"patching code", succeeds_in_child(can_write_code),
         "allow executable memory (systemd: MemoryDenyWriteExecute=no)"},
        {"ptrace of a child", succeeds_in_child(can_trace_child),
         yama >= "2" ? "Yama forbids it; set sysctl kernel.yama.ptrace_scope=1" : "allow the ptrace call" + allow},
    };
}

std::string advise_on_host() {
    std::string advice;
    for (const Requirement& requirement : try_requirements()) {
        if (!requirement.is_met) advice += "this host lacks " + requirement.name + ": " + requirement.remedy + '\n';
    }
    return advice;
}

}  // namespace mvee
