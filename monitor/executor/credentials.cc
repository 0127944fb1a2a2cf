#include "monitor/executor/credentials.h"

#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "monitor/x86_64/processor.h"

namespace mvee::executor {

void settle_credentials_for_exec() {
    const uid_t user = geteuid();
    const gid_t group = getegid();
    raw_syscall(SYS_setresgid, -1, group, group);
    raw_syscall(SYS_setresuid, -1, user, user);
    prctl(PR_SET_KEEPCAPS, 0);
    if (user == getuid() && group == getgid()) prctl(PR_SET_DUMPABLE, 1);

    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    raw_syscall(SYS_capget, &header, sets.data());
    const bool root_is_special = (prctl(PR_GET_SECUREBITS) & SECBIT_NOROOT) == 0;
    for (unsigned capability = 0; capability < 64; ++capability) {
        __user_cap_data_struct& set = sets[CAP_TO_INDEX(capability)];
        const uint32_t bit = 1U << (capability % 32);
        if ((set.permitted & bit) == 0) continue;
        const bool is_ambient = prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, capability, 0, 0) == 1;
        const bool goes_to_root =
            root_is_special && ((set.inheritable & bit) != 0 || prctl(PR_CAPBSET_READ, capability) == 1);
        set.effective = is_ambient || (goes_to_root && user == 0) ? set.effective | bit : set.effective & ~bit;
        if (!is_ambient && !(goes_to_root && (user == 0 || getuid() == 0))) set.permitted &= ~bit;
    }
    raw_syscall(SYS_capset, &header, sets.data());
}

}  // namespace mvee::executor
