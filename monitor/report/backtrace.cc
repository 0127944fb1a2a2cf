#include "monitor/report/backtrace.h"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sendfile.h>

#include <cinttypes>
#include <memory>
#include <sstream>

#include "monitor/base/files.h"
#include "monitor/protocol/window.h"
#include "monitor/x86_64/agent/registers.h"

namespace mvee::report {
namespace {

constexpr size_t kMaxFrames = 32;

struct Walk {
    pid_t variant;
    Descriptor memory;
    agent::Registers registers;
    Dwfl* session;
    Backtrace frames;

    template <typename T>
    bool read(uint64_t address, T& value) const {
        return pread(memory.get(), &value, sizeof value, static_cast<off_t>(address)) == sizeof value;
    }
};

std::string demangle(const char* name) {
    if (name == nullptr) return {};
    int status = 0;
    const std::unique_ptr<char, void (*)(void*)> plain(
        name[0] == '_' && name[1] == 'Z' ? abi::__cxa_demangle(name, nullptr, nullptr, &status) : nullptr, std::free);
    return plain ? plain.get() : name;
}

void find_source(Dwfl_Module* module, uint64_t address, Frame& frame) {
    // Clang writes no index of addresses, so the units are searched.
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
        Dwarf_Line* line = dwarf_haspc(unit, address - bias) == 1 ? dwarf_getsrc_die(unit, address - bias) : nullptr;
        const char* file = line != nullptr ? dwarf_linesrc(line, nullptr, nullptr) : nullptr;
        if (file == nullptr) continue;
        frame.file = file;
        dwarf_lineno(line, &frame.line);
        return;
    }
}

int add_frame(Dwfl_Frame* state, void* argument) {
    Walk& walk = *static_cast<Walk*>(argument);
    Dwarf_Addr address = 0;
    bool is_exact = false;
    if (!dwfl_frame_pc(state, &address, &is_exact)) return DWARF_CB_ABORT;
    if (!is_exact) --address;
    Frame frame{"no file", 0, {}, {}, 0};
    if (Dwfl_Module* module = dwfl_addrmodule(walk.session, address)) {
        Dwarf_Addr start = 0;
        frame.module = dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
        frame.offset = address - start;
        frame.function = demangle(dwfl_module_addrname(module, address));
        find_source(module, address, frame);
    }
    walk.frames.push_back(std::move(frame));
    return walk.frames.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// A replay keeps each file in memory, under the name that it had.
std::string original_path(std::string_view path) {
    constexpr std::string_view kPrefix = "/memfd:", kSuffix = " (deleted)";
    if (path.starts_with(kPrefix)) path.remove_prefix(kPrefix.size());
    if (path.ends_with(kSuffix)) path.remove_suffix(kSuffix.size());
    return std::string(path);
}

void report_modules(const Walk& walk, uint64_t start_in_file, const CodeFinder& find_code) {
    std::istringstream lines(read_file(fmt::format("/proc/{}/maps", walk.variant)));
    uint64_t last_inode = 0;
    for (std::string line; std::getline(lines, line);) {
        uint64_t start = 0, offset = 0, inode = 0;
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%*x %*s %" SCNx64 " %*s %" SCNu64, &start, &offset, &inode) != 3 ||
            line.find('/') == std::string::npos || (offset != 0 && offset != start_in_file) ||
            std::exchange(last_inode, inode) == inode) {
            continue;
        }
        Descriptor file(fcntl(find_code(inode), F_DUPFD_CLOEXEC, 0));
        if (file && offset != 0) {
            Descriptor embedded = make_memory_file({});
            auto position = static_cast<off_t>(offset);
            sendfile(embedded.get(), file.get(), &position, kGiB);
            file = std::move(embedded);
        }
        const std::string path = original_path(line.substr(line.find('/')));
        if (file && dwfl_report_elf(walk.session, path.c_str(), path.c_str(), file.get(), start, false) != nullptr)
            file.release();
    }
}

constexpr Dwfl_Thread_Callbacks kThreadCallbacks{
    .next_thread = [](Dwfl*, void* walk, void** thread) -> pid_t {
        return std::exchange(*thread, walk) == nullptr ? static_cast<Walk*>(walk)->variant : 0;
    },
    .get_thread = nullptr,
    .memory_read = [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word,
                      void* walk) { return static_cast<Walk*>(walk)->read(address, *word); },
    .set_initial_registers =
        [](Dwfl_Thread* thread, void* walk) {
            const auto words = static_cast<Walk*>(walk)->registers.in_dwarf_order();
            return dwfl_thread_state_registers(thread, 0, words.size(), words.data());
        },
    .detach = nullptr,
    .thread_detach = nullptr,
};

}  // namespace

Backtrace trace_back(pid_t variant, uint64_t registers_address, uint64_t start_in_file, const CodeFinder& find_code) {
    static constexpr Dwfl_Callbacks kCallbacks{dwfl_linux_proc_find_elf, dwfl_standard_find_debuginfo, nullptr,
                                               nullptr};
    const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&kCallbacks), dwfl_end);
    Walk walk{variant,
              Descriptor(open(fmt::format("/proc/{}/mem", variant).c_str(), O_RDONLY | O_CLOEXEC)),
              {},
              session.get(),
              {}};
    if (!session || !walk.read(registers_address, walk.registers)) return {};
    report_modules(walk, start_in_file, find_code);
    dwfl_report_end(session.get(), nullptr, nullptr);
    if (dwfl_attach_state(session.get(), nullptr, variant, &kThreadCallbacks, &walk)) {
        dwfl_getthread_frames(session.get(), variant, add_frame, &walk);
    }
    return std::move(walk.frames);
}

}  // namespace mvee::report
