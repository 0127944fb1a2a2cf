#include "monitor/executor/limits.h"

#include "monitor/executor/process.h"

namespace mvee::executor {

void Limits::inherit() {
    for (const __rlimit_resource resource : {RLIMIT_STACK, RLIMIT_DATA, RLIMIT_AS}) {
        rlimit& limit = kept_[resource];
        getrlimit(resource, &limit);
        const rlimit raised{limit.rlim_max, limit.rlim_max};
        if (resource != RLIMIT_STACK && limit.rlim_cur != limit.rlim_max) setrlimit(resource, &raised);
    }
}

long Limits::perform(Twin& twin, Call& call) {
    const uint16_t number = call.row.number;
    const size_t first = number == SYS_prlimit64 ? 1 : 0;
    if (first != 0 && call.integer(0) != 0 && !process().has_thread(call.integer(0))) return twin.run(call);
    const int resource = call.integer(first);
    const bool sets = number == SYS_setrlimit || (number == SYS_prlimit64 && !call.is_null(2));
    const auto* wanted = sets ? call.object<rlimit>(first + 1) : nullptr;

    const auto kept = kept_.find(resource);
    if (kept == kept_.end()) {
        const long result = twin.run(call);
        if (result == 0 && wanted != nullptr && resource == RLIMIT_CPU) process().cpu_time.enforce(*wanted);
        return result;
    }
    const rlimit old = kept->second;
    if (sets) {
        if (wanted == nullptr) return -EFAULT;
        if (wanted->rlim_cur > wanted->rlim_max) return -EINVAL;
        if (wanted->rlim_max > old.rlim_max && geteuid() != 0) return -EPERM;
        kept->second = *wanted;
    }
    if (number == SYS_getrlimit) return call.put(1, old);
    return number == SYS_setrlimit || call.is_null(3) ? 0 : call.put(3, old);
}

MemoryLimits Limits::on_memory() const {
    return {kept_.at(RLIMIT_STACK).rlim_cur, kept_.at(RLIMIT_DATA).rlim_cur, kept_.at(RLIMIT_AS).rlim_cur};
}

}  // namespace mvee::executor
