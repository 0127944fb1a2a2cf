#include "monitor/corpus/layout.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>

#include <memory>
#include <sstream>

#include "monitor/base/files.h"
#include "monitor/corpus/processes.h"

namespace mvee::corpus {
namespace {

std::map<std::string, uint64_t> read_symbols(Elf* elf) {
    std::map<std::string, uint64_t> symbols;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) continue;
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
        GElf_Sym symbol;
        for (int index = 0; gelf_getsym(elf_getdata(section, nullptr), index, &symbol) != nullptr; ++index) {
            const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
            // Global symbols come last, and so win over local ones of the same name.
            if (name != nullptr && symbol.st_shndx != SHN_UNDEF) symbols[name] = symbol.st_value;
        }
    }
    return symbols;
}

}  // namespace

Layout::Layout(const std::filesystem::path& program) : program_(std::filesystem::canonical(program)) {
    elf_version(EV_CURRENT);
    const Descriptor file(open(program_.c_str(), O_RDONLY | O_CLOEXEC));
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ, nullptr), elf_end);
    symbols_ = read_symbols(elf.get());
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(elf.get(), index, &segment) != nullptr; ++index) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
        const uint64_t into_page = segment.p_offset % getpagesize();
        code_offset_ = segment.p_offset - into_page;
        code_address_ = segment.p_vaddr - into_page;
        break;
    }
}

// The monitor maps the file too, but not as code. The other variants of mvee-cc have their code at other offsets.
bool Layout::locate(pid_t ancestor) {
    for (const pid_t process : descendants_of(ancestor)) {
        std::istringstream maps(read_file(fmt::format("/proc/{}/maps", process)));
        for (std::string line; std::getline(maps, line);) {
            std::istringstream fields(line);
            uint64_t start = 0, offset = 0;
            std::string end, permissions, device, inode, path;
            fields >> std::hex >> start >> end >> permissions >> offset >> device >> inode >> std::ws;
            std::getline(fields, path);
            if (path != program_ || permissions != "r-xp" || offset != code_offset_) continue;
            load_bias_ = start - code_address_;
            return true;
        }
    }
    return false;
}

std::optional<uint64_t> Layout::address_of(const std::string& symbol) const {
    const auto found = symbols_.find(symbol);
    return found != symbols_.end() ? std::optional(found->second + load_bias_) : std::nullopt;
}

}  // namespace mvee::corpus
