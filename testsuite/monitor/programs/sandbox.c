/* Runs a command under a seccomp filter that denies what Docker's default profile denies to a container without added
 * capabilities, among the calls that Linux 6.1 has. With an argument of the form -NUMBER, it denies that call too. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

static char denied[] =
    "acct add_key bpf clock_settime delete_module fanotify_init finit_module fsconfig fsmount fsopen fspick "
    "get_mempolicy init_module io_uring_enter io_uring_register io_uring_setup ioperm iopl kcmp kexec_file_load "
    "kexec_load keyctl lookup_dcookie mbind migrate_pages mount mount_setattr move_mount move_pages open_by_handle_at "
    "open_tree perf_event_open pidfd_getfd pivot_root process_madvise quotactl quotactl_fd reboot request_key "
    "set_mempolicy setdomainname sethostname setns settimeofday swapoff swapon sysfs syslog umount2 unshare uselib "
    "userfaultfd ustat vhangup";

int main(int, char** arguments) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    const unsigned refusal = SCMP_ACT_ERRNO(EPERM);
    for (char* name = strtok(denied, " "); name != NULL; name = strtok(NULL, " ")) {
        seccomp_rule_add(filter, refusal, seccomp_syscall_resolve_name(name), 0);
    }
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    seccomp_rule_add(filter, refusal, SCMP_SYS(personality), 1, SCMP_A0(SCMP_CMP_EQ, ADDR_NO_RANDOMIZE, 0));
    for (unsigned flag = CLONE_NEWCGROUP; flag <= CLONE_NEWNET; flag <<= 1) {
        seccomp_rule_add(filter, refusal, SCMP_SYS(clone), 1, SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag));
    }
    if (arguments[1][0] == '-') seccomp_rule_add(filter, refusal, -(int)strtol(*++arguments, NULL, 10), 0);
    return seccomp_load(filter) != 0 || execvp(arguments[1], arguments + 1) != 0;
}
