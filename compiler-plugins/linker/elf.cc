#include "compiler-plugins/linker/elf.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ELF.h>

#include "compiler-plugins/bundle/format.h"
#include "compiler-plugins/linker/checked.h"

namespace mvee::toolchain::elf {
namespace {

using namespace llvm::ELF;
using File = llvm::object::ELF64LEFile;
using Section = File::Elf_Shdr;
using Segment = File::Elf_Phdr;
using Dynamic = File::Elf_Dyn;
using Symbol = File::Elf_Sym;
using bundle::kPageSize;

File parse(std::string_view file) { return checked(File::create(file)); }

// LLVM's views point into the file, so an edit through them is an edit of the file.
template <typename T>
T& editable(std::string& file, const T& view) {
    return *reinterpret_cast<T*>(file.data() + (reinterpret_cast<const char*>(&view) - file.data()));
}

const Section* find_section(const File& file, std::string_view name) {
    const auto sections = checked(file.sections());
    const llvm::StringRef names = checked(file.getSectionStringTable(sections));
    const auto* found = llvm::find_if(sections, [&](const Section& section) {
        return checked(file.getSectionName(section, names)) == llvm::StringRef(name);
    });
    return found == sections.end() ? nullptr : found;
}

const Section& required_section(const File& file, std::string_view name) {
    const Section* section = find_section(file, name);
    if (section == nullptr) throw Failure("the section " + std::string(name) + " is missing");
    return *section;
}

std::string contents(const File& file, std::string_view section) {
    return llvm::toStringRef(checked(file.getSectionContents(required_section(file, section)))).str();
}

const Segment* find_segment(const File& file, uint32_t type) {
    const auto segments = checked(file.program_headers());
    const auto* found = llvm::find_if(segments, [&](const Segment& segment) { return segment.p_type == type; });
    return found == segments.end() ? nullptr : found;
}

std::vector<const Dynamic*> dynamic_entries(const File& file, std::initializer_list<int64_t> tags) {
    std::vector<const Dynamic*> entries;
    if (find_segment(file, PT_DYNAMIC) == nullptr) return entries;
    for (const Dynamic& entry : checked(file.dynamicEntries())) {
        if (entry.getTag() == DT_NULL) break;
        if (llvm::is_contained(tags, entry.getTag())) entries.push_back(&entry);
    }
    return entries;
}

uint64_t dynamic_strings_address(const File& file) {
    const auto tables = dynamic_entries(file, {DT_STRTAB});
    if (tables.empty()) throw Failure("the dynamic string table is missing");
    return tables.front()->getPtr();
}

DynamicString dynamic_string(const File& file, const Dynamic& entry) {
    const uint8_t* start = checked(file.toMappedAddr(dynamic_strings_address(file) + entry.getVal()));
    const auto* text = reinterpret_cast<const char*>(start);
    return {{text, strnlen(text, file.end() - start)}, static_cast<uint64_t>(start - file.base())};
}

}  // namespace

Kind kind_of(std::string_view file) {
    if (!file.starts_with(ElfMagic)) return Kind::kNotElf;
    const auto [word_size, byte_order] = llvm::object::getElfArchType(file);
    if (word_size != ELFCLASS64 || byte_order != ELFDATA2LSB) return Kind::kOtherMachine;
    const File elf = parse(file);
    if (elf.getHeader().e_machine != EM_X86_64) return Kind::kOtherMachine;
    for (const Segment& segment : checked(elf.program_headers())) checked(elf.getSegmentContents(segment).takeError());
    switch (elf.getHeader().e_type) {
        case ET_REL: return Kind::kObject;
        case ET_EXEC: return Kind::kFixedExecutable;
        case ET_DYN: break;
        default: return Kind::kOther;
    }
    const auto flags = dynamic_entries(elf, {DT_FLAGS_1});
    const bool is_pie = !flags.empty() && (flags.front()->getVal() & DF_1_PIE) != 0;
    return is_pie || find_segment(elf, PT_INTERP) != nullptr ? Kind::kMovableExecutable : Kind::kSharedLibrary;
}

bool has_section(std::string_view file, std::string_view name) { return find_section(parse(file), name) != nullptr; }

bool has_note(std::string_view file, uint32_t type) {
    const File elf = parse(file);
    bool found = false;
    for (const Segment& segment : checked(elf.program_headers())) {
        if (segment.p_type != PT_NOTE) continue;
        llvm::Error error = llvm::Error::success();
        for (const auto& note : elf.notes(segment, error)) {
            found |= note.getType() == type && note.getName() == MVEE_NOTE_NAME;
        }
        checked(std::move(error));
    }
    return found;
}

bool defines(std::string_view object, std::string_view symbol) {
    const File elf = parse(object);
    return llvm::any_of(checked(elf.sections()), [&](const Section& table) {
        if (table.sh_type != SHT_SYMTAB) return false;
        const llvm::StringRef names = checked(elf.getStringTableForSymtab(table));
        return llvm::any_of(checked(elf.symbols(&table)), [&](const Symbol& entry) {
            return entry.isExternal() && entry.isDefined() && checked(entry.getName(names)) == llvm::StringRef(symbol);
        });
    });
}

std::vector<std::string> needed_libraries(std::string_view file) {
    const File elf = parse(file);
    std::vector<std::string> names;
    for (const Dynamic* entry : dynamic_entries(elf, {DT_NEEDED})) names.push_back(dynamic_string(elf, *entry).text);
    return names;
}

uint64_t relro_pages(std::string_view file) {
    const Segment* relro = find_segment(parse(file), PT_GNU_RELRO);
    return relro == nullptr ? 0 : (relro->p_vaddr + relro->p_memsz) / kPageSize - relro->p_vaddr / kPageSize;
}

uint64_t thread_local_size(std::string_view file) {
    const Segment* block = find_segment(parse(file), PT_TLS);
    return block == nullptr ? 0 : llvm::alignTo(block->p_memsz, std::max<uint64_t>(block->p_align, 1));
}

std::optional<DynamicString> search_path(std::string_view file) {
    const File elf = parse(file);
    const auto entries = dynamic_entries(elf, {DT_RUNPATH, DT_RPATH});
    if (entries.empty()) return std::nullopt;
    return dynamic_string(elf, *entries.front());
}

void redirect_search_path(std::string& image, std::string_view spare_note, uint64_t offset, uint64_t size) {
    const File elf = parse(image);
    const auto segments = checked(elf.program_headers());
    const uint64_t note_offset = required_section(elf, spare_note).sh_offset;
    const auto* spare = llvm::find_if(
        segments, [&](const Segment& segment) { return segment.p_type == PT_NOTE && segment.p_offset == note_offset; });
    if (spare == segments.end()) throw Failure("the linker script leaves no segment for the library search path");

    uint64_t end = 0;
    for (const Segment& segment : segments) end = std::max<uint64_t>(end, segment.p_vaddr + segment.p_memsz);
    const uint64_t address = llvm::alignTo(end, kPageSize) + offset % kPageSize;
    for (const Dynamic* entry : dynamic_entries(elf, {DT_RUNPATH, DT_RPATH})) {
        editable(image, *entry).d_un.d_val = address - dynamic_strings_address(elf);
    }
    Segment& mapping = editable(image, *spare);
    mapping.p_type = PT_LOAD;
    mapping.p_flags = PF_R;
    mapping.p_offset = offset;
    mapping.p_vaddr = address;
    mapping.p_paddr = address;
    mapping.p_filesz = size;
    mapping.p_memsz = size;
    mapping.p_align = kPageSize;
}

std::string with_section(std::string object, std::string_view name, std::string_view contents) {
    object.resize(llvm::alignTo(object.size(), alignof(Dynamic)));
    Section& section = editable(object, required_section(parse(object), name));
    section.sh_offset = object.size();
    section.sh_size = contents.size();
    return object.append(contents);
}

std::string with_soname(std::string library, std::string_view soname) {
    const File elf = parse(library);
    if (!dynamic_entries(elf, {DT_SONAME}).empty()) return library;
    const std::string strings = contents(elf, ".dynstr");
    const Elf64_Dyn entry = {DT_SONAME, {strings.size()}};
    const std::string entries =
        std::string(reinterpret_cast<const char*>(&entry), sizeof entry) + contents(elf, ".dynamic");
    library = with_section(std::move(library), ".dynstr", strings + std::string(soname) + '\0');
    return with_section(std::move(library), ".dynamic", entries);
}

std::string hollowed(std::string file) {
    const File elf = parse(file);
    const auto sections = checked(elf.sections());
    const llvm::StringRef names = checked(elf.getSectionStringTable(sections));
    const bool is_library = elf.getHeader().e_type == ET_DYN;
    for (const Section& section : sections) {
        const llvm::StringRef name = checked(elf.getSectionName(section, names));
        const bool is_debug = name.starts_with(".debug") || name.starts_with(".rela.debug");
        const bool is_body = is_library && (llvm::is_contained({SHT_PROGBITS, SHT_RELA, SHT_SYMTAB, SHT_X86_64_UNWIND},
                                                               section.sh_type) ||
                                            name == ".strtab");
        if (!is_debug && !is_body) continue;
        // The linker reads the header of a compressed section before it discards it.
        const size_t size = checked(elf.getSectionContents(section)).size();
        const size_t kept = (section.sh_flags & SHF_COMPRESSED) != 0 ? std::min(size, sizeof(Elf64_Chdr)) : 0;
        std::fill_n(file.begin() + section.sh_offset + kept, size - kept, '\0');
    }
    return file;
}

}  // namespace mvee::toolchain::elf
