#include "compiler-plugins/bundle/bundle.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <limits>
#include <optional>
#include <span>

#include "compiler-plugins/bundle/format.h"

namespace mvee::bundle {
namespace {

// These bound the work that a hostile file can cause.
constexpr size_t kMaxSegments = 128;
constexpr size_t kMaxNotesPerSegment = 64;

constexpr bool fits(uint64_t offset, uint64_t size, uint64_t limit) { return size <= limit && offset <= limit - size; }
constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

// An ordinary executable has its headers and notes at the start, so it costs a single read.
class File {
public:
    explicit File(int fd) : fd_(fd), head_size_(read_some(head_.data(), head_.size(), 0)) {}

    template <typename T>
    std::optional<T> read(uint64_t offset) const {
        T value;
        if (fits(offset, sizeof value, head_size_)) {
            std::memcpy(&value, &head_[offset], sizeof value);
        } else if (read_some(&value, sizeof value, offset) != sizeof value) {
            return std::nullopt;
        }
        return value;
    }

    bool holds(uint64_t offset, uint64_t size) const {
        return size == 0 || (fits(offset, size, std::numeric_limits<off_t>::max()) && read<char>(offset + size - 1));
    }

private:
    size_t read_some(void* buffer, size_t size, uint64_t offset) const {
        const ssize_t count = TEMP_FAILURE_RETRY(pread(fd_, buffer, size, static_cast<off_t>(offset)));
        return std::max<ssize_t>(count, 0);
    }

    int fd_;
    std::array<char, 2048> head_;
    size_t head_size_;
};

// Empty unless a 64-bit ELF file starts at `start`.
std::vector<Elf64_Phdr> read_segments(const File& file, uint64_t start) {
    const auto header = file.read<Elf64_Ehdr>(start);
    if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > kMaxSegments) {
        return {};
    }
    std::vector<Elf64_Phdr> segments;
    segments.reserve(header->e_phnum);
    for (size_t i = 0; i < header->e_phnum; ++i) {
        const auto segment = file.read<Elf64_Phdr>(start + header->e_phoff + i * sizeof(Elf64_Phdr));
        if (!segment) return {};
        segments.push_back(*segment);
    }
    return segments;
}

// Where in `segment` the bundle note has its descriptor.
std::optional<uint64_t> find_locator(const File& file, const Elf64_Phdr& segment) {
    using Name = std::array<char, sizeof MVEE_NOTE_NAME>;
    const uint64_t alignment = segment.p_align == 8 ? 8 : 4;
    uint64_t position = 0;
    for (size_t i = 0; i < kMaxNotesPerSegment && fits(position, sizeof(Elf64_Nhdr), segment.p_filesz); ++i) {
        const auto note = file.read<Elf64_Nhdr>(segment.p_offset + position);
        if (!note) break;
        const uint64_t name = position + sizeof *note;
        const uint64_t descriptor = round_up(name + note->n_namesz, alignment);
        if (note->n_type == MVEE_NOTE_BUNDLE && note->n_namesz == sizeof(Name) &&
            file.read<Name>(segment.p_offset + name) == Name{MVEE_NOTE_NAME}) {
            return descriptor;
        }
        position = round_up(descriptor + note->n_descsz, alignment);
    }
    return std::nullopt;
}

std::optional<uint64_t> file_offset(std::span<const Elf64_Phdr> segments, uint64_t address) {
    for (const Elf64_Phdr& segment : segments) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            return segment.p_offset + (address - segment.p_vaddr);
        }
    }
    return std::nullopt;
}

// How far into their file the segments reach.
uint64_t extent(std::span<const Elf64_Phdr> segments) {
    constexpr uint64_t kEndless = std::numeric_limits<uint64_t>::max();
    uint64_t end = 0;
    for (const Elf64_Phdr& segment : segments) {
        if (segment.p_filesz == 0) continue;
        if (!fits(segment.p_offset, segment.p_filesz, kEndless)) return kEndless;
        end = std::max(end, segment.p_offset + segment.p_filesz);
    }
    return end;
}

bool is_sound(const File& file, uint64_t offset, const Directory& directory) {
    if (directory.magic != kMagic || offset % kPageSize != 0 || directory.size < sizeof directory ||
        !file.holds(offset, directory.size) || !fits(directory.kit.offset, directory.kit.size, directory.size) ||
        directory.embedded_count == 0 || directory.embedded_count > directory.embedded.size()) {
        return false;
    }
    return std::ranges::all_of(std::span(directory.embedded).first(directory.embedded_count), [&](const Image& image) {
        if (image.offset % kPageSize != 0 || image.offset >= directory.size ||
            !file.holds(offset + image.offset, image.size)) {
            return false;
        }
        const uint64_t needed = extent(read_segments(file, offset + image.offset));
        return needed != 0 && needed <= image.size;
    });
}

Payload follow_locator(const File& file, std::span<const Elf64_Phdr> segments, const Elf64_Phdr& notes,
                       uint64_t position) {
    const auto locator = file.read<Locator>(notes.p_offset + position);
    if (!locator) return {.state = State::kDamaged};
    if (locator->version != MVEE_BUNDLE_VERSION) return {.state = State::kOtherVersion};

    const uint64_t address = notes.p_vaddr + position + offsetof(Locator, distance) + locator->distance;
    const auto offset = file_offset(segments, address);
    if (!offset) return {.state = State::kDamaged};
    const auto directory = file.read<Directory>(*offset);
    const uint64_t program_size = extent(segments);
    if (!directory || !is_sound(file, *offset, *directory) || !file.holds(0, program_size)) {
        return {.state = State::kDamaged};
    }
    return {.state = State::kPresent, .offset = *offset, .program_size = program_size, .directory = *directory};
}

}  // namespace

Payload find_payload(int fd) {
    const File file(fd);
    const std::vector<Elf64_Phdr> segments = read_segments(file, 0);
    for (const Elf64_Phdr& segment : segments) {
        if (segment.p_type != PT_NOTE) continue;
        if (const auto position = find_locator(file, segment))
            return follow_locator(file, segments, segment, *position);
    }
    return {};
}

Contents read_variants(int fd) {
    const Payload payload = find_payload(fd);
    if (payload.state != State::kPresent) return {.variants = {}, .damaged = payload.state != State::kAbsent};

    std::vector<Image> variants = {{.offset = 0, .size = payload.program_size}};
    for (const Image& image : std::span(payload.directory.embedded).first(payload.directory.embedded_count)) {
        variants.push_back({.offset = payload.offset + image.offset, .size = image.size});
    }
    return {.variants = std::move(variants), .damaged = false};
}

}  // namespace mvee::bundle
