#include "monitor/executor/opening.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "monitor/base/files.h"
#include "monitor/executor/guards.h"
#include "monitor/executor/process.h"
#include "monitor/executor/supervisor_link.h"

namespace mvee::executor {
namespace {

struct Opening {
    int directory;
    const char* path;
    int flags;

    bool only_reads() const { return path != nullptr && (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY; }
};

Opening opening_of(const Call& call) {
    if (call.row.number == SYS_open) return {AT_FDCWD, call.string(0), call.integer(1)};
    if (call.row.number == SYS_openat) return {call.integer(0), call.string(1), call.integer(2)};
    return {AT_FDCWD, nullptr, 0};
}

// Opening a pipe or a device is something that others notice. Returns 1 for what is neither, or the error.
long is_plain(const Opening& opening) {
    if ((opening.flags & O_DIRECTORY) != 0) return 1;
    struct stat status{};
    const long result = raw_syscall(SYS_newfstatat, opening.directory, opening.path, &status,
                                    (opening.flags & O_NOFOLLOW) != 0 ? AT_SYMLINK_NOFOLLOW : 0);
    if (result == -ENOENT || result == -ENOTDIR) return result;
    return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
}

bool may_lead_to_monitor(int fd, const struct stat& status) {
    // Neither procfs nor shared memory lies on a device.
    if (major(status.st_dev) != 0) return false;
    struct statfs system{};
    if (fstatfs(fd, &system) != 0 || system.f_type == PROC_SUPER_MAGIC) return true;
    return system.f_type == TMPFS_MAGIC && status.st_nlink == 0;
}

long substitute(Descriptor file, const Descriptor& contents, FileKind kind) {
    if (!contents || dup3(contents.get(), file.get(), fcntl(file.get(), F_GETFD) != 0 ? O_CLOEXEC : 0) < 0)
        return -EMFILE;
    process().descriptors.note_opened(file.get(), kind);
    return file.release();
}

Judgement ask_judge(const Descriptor& file, Descriptor& text) {
    // A variant's memory map is only true once all have come this far.
    process().variants->await_agreement();
    const RaisedLimit limit(RLIMIT_NOFILE);
    return supervisor::ask(JudgeOrder{}, std::array{file.get()}, &text).judgement;
}

long judge(const Call& call, Descriptor file) {
    const Program& program = process().program;
    Descriptor text;
    const Judgement judgement = ask_judge(file, text);
    const RaisedLimit limit(RLIMIT_NOFILE);
    switch (judgement) {
        case Judgement::Absent: return -ENOENT;
        case Judgement::Forbidden: return refuse(call.row.number, 0, EACCES, "the memory of a process");
        case Judgement::Maps:
        case Judgement::DetailedMaps: return substitute(std::move(file), text, FileKind::Maps);
        case Judgement::CommandLine:
            return substitute(std::move(file), make_memory_file(program.arguments), FileKind::Plain);
        case Judgement::Environment:
            return substitute(std::move(file), make_memory_file(program.environment), FileKind::Plain);
        default:
            process().descriptors.note_opened(
                file.get(), judgement == Judgement::Descriptors ? FileKind::OwnDescriptors : FileKind::Unknown);
            return file.release();
    }
}

}  // namespace

long open_file(Twin& twin, Call& call) {
    const Opening opening = opening_of(call);
    const long plain = opening.only_reads() ? is_plain(opening) : 0;
    if (plain < 0) return plain;
    if (plain == 0) process().variants->await_agreement();
    call.may_block = call.may_block && plain == 0;

    const long fd = twin.run(call);
    if (fd < 0) return fd;
    struct stat status{};
    raw_syscall(SYS_fstat, fd, &status);
    if (may_lead_to_monitor(fd, status)) return judge(call, Descriptor(fd));
    if (plain != 0) call.opened = status;
    process().descriptors.note_opened(fd, plain != 0 ? FileKind::ReadOnly : FileKind::Unknown);
    // Reading a file of the kernel's can change something, so it is never read ahead.
    if (call.opened && status.st_blocks > 0 && (opening.flags & O_DIRECT) == 0)
        process().descriptors.note_exclusive(fd);
    return fd;
}

std::string read_memory_map() {
    const Descriptor file(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
    Descriptor text;
    if (file) ask_judge(file, text);
    return text ? read_file(link_to(text.get())) : "";
}

}  // namespace mvee::executor
