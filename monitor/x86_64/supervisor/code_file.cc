#include "monitor/x86_64/supervisor/code_file.h"

#include <cstring>

namespace mvee::supervisor {
namespace {

Elf* open_elf(Bytes bytes) {
    elf_version(EV_CURRENT);
    // libelf writes to an image only when asked to change it.
    return elf_memory(const_cast<char*>(reinterpret_cast<const char*>(bytes.data())), bytes.size());
}

}  // namespace

CodeFile::CodeFile(Bytes bytes) : bytes_(bytes), elf_(open_elf(bytes), elf_end) {
    GElf_Ehdr header{};
    size_t count = 0;
    if (gelf_getehdr(elf_.get(), &header) == nullptr || header.e_machine != EM_X86_64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB || elf_getphdrnum(elf_.get(), &count) != 0) {
        return;
    }
    const auto add_code = [&](uint64_t offset, uint64_t size) {
        if (offset <= bytes.size() && size <= bytes.size() - offset) code_.push_back({offset, offset + size});
    };
    GElf_Phdr segment{};
    for (size_t index = 0; index < count && gelf_getphdr(elf_.get(), static_cast<int>(index), &segment) != nullptr;
         ++index) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) segments_.push_back(segment);
    }
    GElf_Shdr section{};
    for (Elf_Scn* entry = nullptr; (entry = elf_nextscn(elf_.get(), entry)) != nullptr;) {
        if (gelf_getshdr(entry, &section) != nullptr && (section.sh_flags & SHF_EXECINSTR) != 0 &&
            section.sh_type != SHT_NOBITS) {
            add_code(section.sh_offset, section.sh_size);
        }
    }
    if (!code_.empty()) return;
    for (const GElf_Phdr& executable : segments_) add_code(executable.p_offset, executable.p_filesz);
}

std::optional<size_t> CodeFile::offset_of(uint64_t address) const {
    for (const GElf_Phdr& segment : segments_) {
        if (address - segment.p_vaddr < segment.p_filesz) return segment.p_offset + (address - segment.p_vaddr);
    }
    return std::nullopt;
}

std::optional<size_t> CodeFile::boundary_before(size_t offset) {
    if (!frames_) frames_.reset(dwarf_getcfi_elf(elf_.get()));
    for (const GElf_Phdr& segment : segments_) {
        Dwarf_Frame* frame = nullptr;
        if (offset - segment.p_offset >= segment.p_filesz ||
            dwarf_cfi_addrframe(frames_.get(), segment.p_vaddr + (offset - segment.p_offset), &frame) != 0) {
            continue;
        }
        Dwarf_Addr start = 0;
        dwarf_frame_info(frame, &start, nullptr, nullptr);
        std::free(frame);
        return offset_of(start);
    }
    return std::nullopt;
}

std::optional<size_t> CodeFile::find_exported_function(std::string_view name) const {
    GElf_Shdr section{};
    for (Elf_Scn* entry = nullptr; (entry = elf_nextscn(elf_.get(), entry)) != nullptr;) {
        if (gelf_getshdr(entry, &section) == nullptr || section.sh_type != SHT_DYNSYM) continue;
        const Elf_Data* names = elf_getdata(elf_getscn(elf_.get(), section.sh_link), nullptr);
        if (names == nullptr || names->d_buf == nullptr ||
            memmem(names->d_buf, names->d_size, name.data(), name.size()) == nullptr) {
            continue;
        }
        Elf_Data* symbols = elf_getdata(entry, nullptr);
        GElf_Sym symbol{};
        for (int index = 0; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
            const char* found = elf_strptr(elf_.get(), section.sh_link, symbol.st_name);
            if (found != nullptr && found == name && symbol.st_shndx != SHN_UNDEF &&
                GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
                return offset_of(symbol.st_value);
            }
        }
    }
    return std::nullopt;
}

}  // namespace mvee::supervisor
