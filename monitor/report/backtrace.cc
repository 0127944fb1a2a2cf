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

void report_modules(const Walk& walk, uint64_t start_in_file) {
    std::istringstream lines(read_file(fmt::format("/proc/{}/maps", walk.variant)));
    std::string last_path;
    for (std::string line; std::getline(lines, line);) {
        uint64_t start = 0, offset = 0;
        const size_t path_start = line.find('/');
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%*x %*s %" SCNx64, &start, &offset) != 2 ||
            start >= kWindowZoneEnd || path_start == std::string::npos || (offset != 0 && offset != start_in_file) ||
            std::exchange(last_path, line.substr(path_start)) == line.substr(path_start)) {
            continue;
        }
        Descriptor file(open(last_path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
        if (file && offset != 0) {
            Descriptor embedded = make_memory_file({});
            auto position = static_cast<off_t>(offset);
            sendfile(embedded.get(), file.get(), &position, kGiB);
            file = std::move(embedded);
        }
        if (file &&
            dwfl_report_elf(walk.session, last_path.c_str(), last_path.c_str(), file.get(), start, false) != nullptr) {
            file.release();
        }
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

Backtrace trace_back(pid_t variant, uint64_t registers_address, uint64_t start_in_file) {
    static constexpr Dwfl_Callbacks kCallbacks{dwfl_linux_proc_find_elf, dwfl_standard_find_debuginfo, nullptr,
                                               nullptr};
    const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&kCallbacks), dwfl_end);
    Walk walk{variant,
              Descriptor(open(fmt::format("/proc/{}/mem", variant).c_str(), O_RDONLY | O_CLOEXEC)),
              {},
              session.get(),
              {}};
    if (!session || !walk.read(registers_address, walk.registers)) return {};
    report_modules(walk, start_in_file);
    dwfl_report_end(session.get(), nullptr, nullptr);
    if (dwfl_attach_state(session.get(), nullptr, variant, &kThreadCallbacks, &walk)) {
        dwfl_getthread_frames(session.get(), variant, add_frame, &walk);
    }
    return std::move(walk.frames);
}

}  // namespace mvee::report
