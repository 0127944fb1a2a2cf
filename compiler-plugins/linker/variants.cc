#include "compiler-plugins/linker/variants.h"

#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <array>
#include <random>

#include "compiler-plugins/linker/elf.h"
#include "compiler-plugins/linker/payload.h"

namespace mvee::toolchain {
namespace {

constexpr unsigned kMaxAttempts = 32;

// Other sections must keep their order, which is that of constructors and of tables that programs build from sections.
// The last pattern takes .bss and COMMON as one group, since they end up side by side.
constexpr std::array kMovableSections = {".text*", ".rodata*", ".data*", "[.C][bO][sM][sM]*"};
constexpr std::array kThreadLocalSections = {".tdata*", ".tbss*"};

// Variants 0 and 1 share a shuffle, as do 2 and 3. To lld, 0 means a random seed and -1 a reversal.
uint32_t shuffle_seed(uint64_t seed, unsigned index, unsigned attempt) {
    std::seed_seq mixer = {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32), index / 2, attempt};
    return std::mt19937(mixer)() / 4 + 1;
}

// The value of `-name value`, `--name value`, `-name=value` or `--name=value`.
std::optional<std::string> option_value(const Arguments& arguments, std::string_view name) {
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
        const auto [option, value] = llvm::StringRef(*word).split('=');
        if (!option.starts_with("-") || option.ltrim('-') != llvm::StringRef(name)) continue;
        return option.size() < word->size() || word + 1 == arguments.end() ? value.str() : word[1];
    }
    return std::nullopt;
}

bool has_search_path(const Arguments& arguments) {
    return option_value(arguments, "rpath") ||
           std::ranges::any_of(arguments, [](std::string_view word) { return word.starts_with("-R"); });
}

// In a kit, lld looks for absolute paths inside the kit.
std::string input_path(const Arguments& arguments, const Path& path) {
    return option_value(arguments, "chroot") ? std::filesystem::relative(path) : path;
}

// These sizes show in system calls, so they must be equal in all variants. Padding makes them depend on the order.
std::array<uint64_t, 2> visible_sizes(std::string_view image) {
    return {elf::relro_pages(image), elf::thread_local_size(image)};
}

// A build system would link again and again for a dependency that is gone.
void drop_dependency(const Path& file, const std::string& gone) {
    std::string text = read_file(file);
    for (const std::string& mention : {gone + ":", gone}) {
        if (const size_t at = text.find(mention); at != std::string::npos) text.erase(at, mention.size());
    }
    write_file(file, text);
}

}  // namespace

Path lld() { return Path(MVEE_LLVM_BIN) / "ld.lld"; }

void VariantLinker::link(unsigned index, const Path& output, const Arguments& extra) const {
    // The reversed variant of a pair has the opposite order, so no distance between two symbols is shared.
    const bool reversed = (index % 2 == 1) != layout_.reversed_first;
    Arguments line = arguments_;
    const char* direction = reversed ? "__mvee_reversed" : "__mvee_forward";
    append(line, {"--defsym=" + std::string(kFirstOwnArgument) + direction, "--threads=1", "-o", output});
    const auto shuffle = [&](const std::string& sections, uint32_t seed) {
        line.push_back("--shuffle-sections=" + sections + "=" + std::to_string(seed));
        if (reversed) line.push_back("--shuffle-sections=" + sections + "=-1");
    };
    for (const char* sections : kMovableSections) shuffle(sections, shuffle_seed(layout_.seed, index, attempt_));
    // All pairs share this shuffle, since each further one makes equal sizes less likely.
    for (const char* sections : kThreadLocalSections) shuffle(sections, shuffle_seed(layout_.seed, 0, attempt_));
    append(line, extra);

    // The user hears from one link only.
    const bool succeeded = run_process(lld(), line, index == 0 ? Path() : scratch_ / "out", scratch_ / "errors");
    const std::string messages = read_file(scratch_ / "errors");
    if (!succeeded || index == 0) llvm::errs() << messages;
    if (!succeeded) throw LinkFailure(messages);
}

std::string VariantLinker::link_embedded(unsigned index, Arguments extra) const {
    extra.emplace_back("--strip-debug");
    if (has_search_path(arguments_)) extra.push_back(input_path(arguments_, support_file("spare_note.o")));
    link(index, scratch_ / "variant", extra);
    return read_file(scratch_ / "variant");
}

VariantLinker::Survey VariantLinker::survey() {
    embedded_ = {link_embedded(1, {"--trace", "--reproduce=" + (scratch_ / "inputs.tar").string()})};
    return {embedded_.front(), read_file(scratch_ / "out"), read_file(scratch_ / "inputs.tar")};
}

bool VariantLinker::try_write(std::string_view kit, const Path& output) {
    while (embedded_.size() + 1 < layout_.variants) embedded_.push_back(link_embedded(embedded_.size() + 1));
    const Path payload = scratch_ / "payload.o";
    write_file(payload, payload_object(embedded_, kit));
    Arguments extra = {input_path(arguments_, payload)};
    if (has_search_path(arguments_)) append(extra, {"-T", input_path(arguments_, support_file("payload_first.ld"))});
    link(0, output, extra);
    if (const auto file = option_value(arguments_, "dependency-file")) drop_dependency(*file, payload);

    // Configure scripts link to /dev/null.
    if (!std::filesystem::is_regular_file(output)) return true;
    const std::string program = read_file(output);
    const auto agrees = [&](const std::string& image) { return visible_sizes(image) == visible_sizes(program); };
    if (!std::ranges::all_of(embedded_, agrees)) return false;
    if (has_search_path(arguments_)) share_search_path(output);
    return true;
}

void VariantLinker::write(std::string_view kit, const Path& output) {
    for (; attempt_ < kMaxAttempts; ++attempt_, embedded_.clear()) {
        if (try_write(kit, output)) return;
    }
    std::filesystem::remove(output);
    throw Failure("found no layouts in which relocated and thread-local data have equal sizes; try another --seed");
}

}  // namespace mvee::toolchain
