#include "monitor/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <climits>

#include "monitor/base/failure.h"

namespace mvee {

std::string link_to(int fd) { return "/proc/thread-self/fd/" + std::to_string(fd); }

std::string read_link(const std::string& link) {
    std::array<char, PATH_MAX> target;
    const ssize_t size = readlink(link.c_str(), target.data(), target.size());
    return {target.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

ino_t inode_of(int fd) {
    struct stat status{};
    fstat(fd, &status);
    return status.st_ino;
}

std::string read_file(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string contents;
    std::array<char, 16384> part;
    for (ssize_t size = 0; (size = read(file.get(), part.data(), part.size())) > 0;) contents.append(part.data(), size);
    return contents;
}

Descriptor make_memory_file(std::string_view contents) {
    Descriptor file(checked(memfd_create("text", MFD_CLOEXEC), "cannot create a file in memory"));
    checked(pwrite(file.get(), contents.data(), contents.size(), 0), "cannot fill a file in memory");
    return file;
}

std::filesystem::path installed(std::string_view path) {
    const std::filesystem::path self = read_link("/proc/self/exe");
    if (self.empty()) throw Failure("cannot find mvee's own files, because /proc is not mounted");
    const std::filesystem::path folder = self.parent_path();
    return (folder.filename() == "bin" ? folder.parent_path() : folder.parent_path().parent_path()) / path;
}

}  // namespace mvee
