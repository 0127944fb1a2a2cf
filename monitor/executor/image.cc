#include "monitor/executor/image.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>
#include <vector>

#include "compiler-plugins/bundle/notes.h"

namespace mvee::executor {
namespace {

constexpr size_t kMaxHeaders = 256;
constexpr size_t kMaxNotesSize = 4 * kKiB;
constexpr uint64_t kLowestFixedAddress = 64 * kKiB;
constexpr uint64_t kMaxImageSize = 4 * kGiB;

class Reader {
public:
    Reader(int fd, uint64_t start, uint64_t file_size) : fd_(fd), start_(start), size_(file_size - start) {}

    bool has(uint64_t offset, uint64_t size) const { return offset <= size_ && size <= size_ - offset; }
    bool read(void* to, uint64_t offset, size_t size) const {
        return has(offset, size) && pread(fd_, to, size, start_ + offset) == static_cast<ssize_t>(size);
    }

private:
    int fd_;
    uint64_t start_, size_;
};

bool is_program(const Elf64_Ehdr& header) {
    return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           header.e_machine == EM_X86_64 && (header.e_type == ET_EXEC || header.e_type == ET_DYN) &&
           header.e_phentsize == sizeof(Elf64_Phdr) && header.e_phnum <= kMaxHeaders;
}

bool add_segment(Image& image, const Elf64_Phdr& header, const Reader& file) {
    if (header.p_memsz == 0) return true;
    const Segment* last = image.segment_count == 0 ? nullptr : &image.segments[image.segment_count - 1];
    const uint64_t first_address = last == nullptr ? header.p_vaddr : image.segments[0].address;
    if (image.segment_count == image.segments.size() || header.p_filesz > header.p_memsz ||
        header.p_memsz > kMaxImageSize || header.p_vaddr > kWindowZoneStart - 2 * kMaxImageSize ||
        header.p_vaddr - first_address > kMaxImageSize ||
        (last != nullptr && header.p_vaddr < last->address + last->memory_size) ||
        (!image.position_independent && header.p_vaddr < kLowestFixedAddress)) {
        return false;
    }
    if (header.p_filesz != 0 &&
        (!file.has(header.p_offset, header.p_filesz) || (header.p_vaddr - header.p_offset) % kPageSize != 0)) {
        return false;
    }
    const auto grant = [&](uint32_t flag, int protection) { return (header.p_flags & flag) != 0 ? protection : 0; };
    image.segments[image.segment_count++] = {header.p_vaddr, header.p_memsz, header.p_offset, header.p_filesz,
                                             grant(PF_R, PROT_READ) | grant(PF_W, PROT_WRITE) | grant(PF_X, PROT_EXEC)};
    if (std::has_single_bit(header.p_align) && header.p_align <= kGiB) {
        image.alignment = std::max(image.alignment, header.p_align);
    }
    return true;
}

void read_notes(Image& image, const Elf64_Phdr& header, const Reader& file) {
    std::string notes(std::min(header.p_filesz, kMaxNotesSize), '\0');
    if (!file.read(notes.data(), header.p_offset, notes.size())) return;
    const size_t alignment = header.p_align == 8 ? 8 : 4;
    for (size_t offset = 0; offset + sizeof(Elf64_Nhdr) <= notes.size();) {
        Elf64_Nhdr note{};
        std::memcpy(&note, &notes[offset], sizeof note);
        const std::string_view name = notes.c_str() + offset + sizeof note;
        if (name == MVEE_NOTE_NAME && note.n_type == MVEE_NOTE_CALL_NUMBERS) image.wants_permuted_calls = true;
        if (name == "Go") image.seeds_from_auxiliary_vector = true;
        offset = align_up(align_up(offset + sizeof note + note.n_namesz, alignment) + note.n_descsz, alignment);
    }
}

bool read_interpreter(std::string& path, const Elf64_Phdr& header, const Reader& file) {
    if (header.p_filesz < 2 || header.p_filesz > PATH_MAX) return false;
    path.resize(header.p_filesz);
    if (!file.read(path.data(), header.p_offset, path.size()) || path.back() != '\0') return false;
    path.resize(path.find('\0'));
    return true;
}

}  // namespace

std::optional<Executable> read_executable(int fd, uint64_t start, uint64_t file_size) {
    if (start > file_size) return std::nullopt;
    const Reader file(fd, start, file_size);
    Elf64_Ehdr header{};
    if (!file.read(&header, 0, sizeof header) || !is_program(header)) return std::nullopt;
    std::vector<Elf64_Phdr> parts(header.e_phnum);
    if (!file.read(parts.data(), header.e_phoff, parts.size() * sizeof(Elf64_Phdr))) return std::nullopt;

    Executable executable{};
    Image& image = executable.image;
    image.start_in_file = start;
    image.entry = header.e_entry;
    image.alignment = kPageSize;
    image.header_count = header.e_phnum;
    image.position_independent = header.e_type == ET_DYN;
    for (const Elf64_Phdr& part : parts) {
        if (part.p_type == PT_LOAD && !add_segment(image, part, file)) return std::nullopt;
        if (part.p_type == PT_INTERP && !read_interpreter(executable.interpreter, part, file)) return std::nullopt;
        if (part.p_type == PT_NOTE) read_notes(image, part, file);
        if (part.p_type == PT_GNU_STACK) image.wants_executable_stack = (part.p_flags & PF_X) != 0;
        if (part.p_type == PT_LOAD && header.e_phoff - part.p_offset < part.p_filesz) {
            image.headers_address = part.p_vaddr + (header.e_phoff - part.p_offset);
        }
    }
    return image.segment_count == 0 ? std::nullopt : std::optional(std::move(executable));
}

}  // namespace mvee::executor
