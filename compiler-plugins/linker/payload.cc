#include "compiler-plugins/linker/payload.h"

#include <llvm/Support/MathExtras.h>
#include <llvm/Support/xxhash.h>

#include <cstdio>
#include <cstring>
#include <memory>

#include "compiler-plugins/linker/elf.h"

namespace mvee::toolchain {
namespace {

using bundle::Directory;

uint64_t checksum(std::string_view payload) {
    return llvm::xxh3_64bits(llvm::StringRef(payload).drop_front(sizeof(Directory)));
}

// `payload` is the place of the whole payload.
void seal(Directory directory, std::span<char> payload) {
    directory.size = payload.size();
    directory.checksum = checksum({payload.data(), payload.size()});
    std::memcpy(payload.data(), &directory, sizeof directory);
}

bundle::Payload find_payload(const Path& path) {
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
    if (!file) throw Failure(path.string() + ": " + std::strerror(errno));
    return bundle::find_payload(fileno(file.get()));
}

}  // namespace

std::string payload_object(std::span<const std::string> embedded, std::string_view kit) {
    Directory directory{};
    directory.magic = bundle::kMagic;
    std::string payload(sizeof directory, '\0');
    const auto add = [&](std::string_view part, uint64_t alignment) {
        payload.resize(llvm::alignTo(payload.size(), alignment));
        const bundle::Image image = {.offset = payload.size(), .size = part.size()};
        payload += part;
        return image;
    };
    for (const std::string& image : embedded) {
        directory.embedded.at(directory.embedded_count++) = add(image, bundle::kPageSize);
    }
    directory.kit = add(kit, 1);
    seal(directory, payload);
    return elf::with_section(read_file(support_file("bundle.o")), MVEE_PAYLOAD_SECTION, payload);
}

void share_search_path(const Path& path) {
    Program program = Program::open(path);
    const auto search_path = elf::search_path(program.bytes);
    if (!search_path || !program.payload) return;

    Directory directory = program.payload->directory;
    const uint64_t size = search_path->text.size() + 1;
    for (bundle::Image& image : std::span(directory.embedded).first(directory.embedded_count)) {
        const uint64_t start = program.payload->offset + image.offset;
        std::string bytes(program.contents(image));
        elf::redirect_search_path(bytes, MVEE_SPARE_SECTION, search_path->offset - start, size);
        program.bytes.replace(start, bytes.size(), bytes);
        image.size = search_path->offset - start + size;
    }
    seal(directory, std::span(program.bytes).subspan(program.payload->offset, directory.size));
    write_file(path, program.bytes);
}

Program Program::open(const Path& path) {
    if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) {
        throw Failure(path.string() + ": not a regular file");
    }
    const bundle::Payload payload = find_payload(path);
    Program program = {.bytes = read_file(path), .payload = std::nullopt};
    if (payload.state == bundle::State::kAbsent) return program;
    if (payload.state == bundle::State::kOtherVersion) {
        throw Failure(path.string() + ": built by another version of mvee-cc; build it again");
    }
    program.payload = payload;
    if (payload.state == bundle::State::kDamaged ||
        checksum(program.contents({.offset = 0, .size = payload.directory.size})) != payload.directory.checksum) {
        throw Failure(path.string() + ": its embedded variants are damaged; build or install it again");
    }
    return program;
}

std::string_view Program::contents(const bundle::Image& image) const {
    return std::string_view(bytes).substr(payload ? payload->offset + image.offset : 0, image.size);
}

}  // namespace mvee::toolchain
