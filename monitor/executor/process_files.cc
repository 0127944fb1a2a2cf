#include "monitor/executor/process_files.h"

#include <dirent.h>
#include <fmt/format.h>

#include <charconv>

#include "monitor/executor/opening.h"
#include "monitor/executor/process.h"
#include "monitor/executor/supervisor_link.h"

namespace mvee::executor {
namespace {

// jemalloc takes its options from this link.
constexpr std::string_view kAllocatorOptionsLink = "/etc/malloc.conf";

constexpr size_t kAddressDigits = 12;
constexpr int kRelocatedDigits = 4;

// The library is patched instead, which costs far less than the options do.
bool has_jemalloc_library() { return read_memory_map().contains("/libjemalloc.so"); }

long put_link(const Call& call, size_t index, std::string_view target) {
    const size_t size = std::min<size_t>(target.size(), call.integer(index + 1));
    if (call.buffer(index).size() < size) return -EFAULT;
    std::memcpy(call.buffer(index).data(), target.data(), size);
    return size;
}

}  // namespace

bool names_own_executable(const char* path) {
    if (path == nullptr || std::strncmp(path, "/proc/", 6) != 0) return false;
    const std::string_view name = path + 6;
    return name == "self/exe" || name == "thread-self/exe" || name == fmt::format("{}/exe", process().id);
}

long read_symbolic_link(Twin& twin, Call& call) {
    const size_t path_index = call.row.number == SYS_readlink ? 0 : 1;
    const char* path = call.string(path_index);
    const long result = twin.run(call);
    if (path == nullptr || call.integer(path_index + 2) <= 0) return result;
    if (result >= 0 && names_own_executable(path)) return put_link(call, path_index + 1, process().program.path);
    const std::string& options = process().settings.policy.jemalloc_options;
    if (result == -ENOENT && path == kAllocatorOptionsLink && !options.empty() && !has_jemalloc_library())
        return put_link(call, path_index + 1, options);
    return result;
}

long list_directory(Twin& twin, const Call& call) {
    long size = twin.run(call);
    if (size <= 0 || process().descriptors.kind_of(call.integer(0)) != FileKind::OwnDescriptors) return size;
    std::byte* const entries = call.buffer(1).data();
    for (long offset = 0; offset < size;) {
        const auto* entry = reinterpret_cast<const dirent64*>(entries + offset);
        const long length = entry->d_reclen;
        if (entry->d_name[0] == '.' || !supervisor::is_hidden(std::atoi(entry->d_name))) {
            offset += length;
            continue;
        }
        size -= length;
        std::memmove(entries + offset, entries + offset + length, size - offset);
    }
    return size > 0 ? size : list_directory(twin, call);
}

void relocate_map_text(Call& call, size_t size_read) {
    const int fd = call.integer(0);
    const bool is_positioned = call.row.has(syscalls::kPositioned) && static_cast<off_t>(call.arguments[3]) >= 0;
    const off_t start = is_positioned ? call.arguments[3] : lseek(fd, 0, SEEK_CUR) - size_read;

    // An address may begin before what was read, or end after it.
    const off_t margin = std::min<off_t>(start, kAddressDigits);
    std::string text(margin + size_read + kAddressDigits + 1, '\0');
    if (pread(fd, text.data(), text.size(), start - margin) < 0) return;
    for (size_t place = 0; place + kAddressDigits < text.size(); ++place) {
        if (place == 0 ? start != margin : text[place - 1] != '\n' && text[place - 1] != '-') continue;
        uint64_t address = 0;
        std::from_chars(&text[place], &text[place + kAddressDigits], address, 16);
        if (!Window{kNeutralBase}.contains(address)) continue;
        const int64_t offset = static_cast<int64_t>(place) - margin;
        uint8_t digits = 0;
        for (int digit = 0; digit < kRelocatedDigits; ++digit) {
            if (static_cast<uint64_t>(offset + digit) < size_read) digits |= 1 << digit;
        }
        if (digits != 0) call.add_relocation(offset, digits, address);
    }
}

}  // namespace mvee::executor
