#include "monitor/corpus/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"

namespace mvee::corpus {
namespace {

std::string encode(const Address& address, const Layout& layout) {
    const auto look_up = [&](const std::string& symbol) {
        if (const auto found = layout.address_of(symbol)) return *found;
        throw Failure(fmt::format("the program has no symbol '{}'", symbol));
    };
    const uint64_t value = look_up(address.symbol) - (address.minus.empty() ? 0 : look_up(address.minus));
    return {reinterpret_cast<const char*>(&value), address.size};
}

std::string contents_of(const Piece& piece, const std::filesystem::path& folder, const Layout& layout) try {
    if (const auto* address = std::get_if<Address>(&piece.source)) return encode(*address, layout);
    if (const auto* file = std::get_if<FileContents>(&piece.source)) {
        return read_regular_file(folder / file->path, kMaxInputSize);
    }
    return std::get<std::string>(piece.source);
} catch (const Failure& failure) {
    throw ManifestError(piece.line, failure.what());
}

bool has_address(const Bytes& bytes) {
    return std::ranges::any_of(bytes, [](const Piece& piece) { return std::holds_alternative<Address>(piece.source); });
}

}  // namespace

std::string read_regular_file(const std::filesystem::path& path, size_t most) {
    const auto refuse = [&](std::string_view reason) {
        return Failure(fmt::format("cannot read {}: {}", path.string(), reason));
    };
    if (access(path.c_str(), R_OK) != 0) throw refuse(std::strerror(errno));
    if (!is_regular_file(path)) throw refuse("not a regular file");
    if (file_size(path) > most) throw refuse(fmt::format("larger than {} KiB", most >> 10));
    return read_file(path);
}

bool uses_addresses(const Case& test) {
    return has_address(test.standard_input) || has_address(test.marker) || has_address(test.output) ||
           std::ranges::any_of(test.conversation, has_address, &Step::bytes);
}

std::string assemble(const Bytes& bytes, const std::filesystem::path& folder, const Layout& layout) {
    std::string whole;
    for (const Piece& piece : bytes) {
        const std::string part = contents_of(piece, folder, layout);
        if (whole.size() + part.size() * piece.times > kMaxInputSize) {
            throw ManifestError(piece.line, fmt::format("the input is larger than {} MiB", kMaxInputSize >> 20));
        }
        for (size_t count = 0; count < piece.times; ++count) whole += part;
    }
    return whole;
}

}  // namespace mvee::corpus
