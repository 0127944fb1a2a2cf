#include "compiler-plugins/linker/kit.h"

#include <archive.h>
#include <archive_entry.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

#include <memory>

#include "compiler-plugins/linker/checked.h"

namespace mvee::toolchain {
namespace {

constexpr const char* kManifest = "manifest.json";
constexpr const char* kArguments = "arguments";

void require(bool holds, archive* tar) {
    if (holds) return;
    const char* reason = archive_error_string(tar);
    throw Failure(std::string("bad tar file: ") + (reason != nullptr ? reason : "it ends early"));
}

std::string write_tar(const Files& files) {
    const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
    const auto collect = [](archive*, void* packed, const void* bytes, size_t size) -> la_ssize_t {
        static_cast<std::string*>(packed)->append(static_cast<const char*>(bytes), size);
        return size;
    };
    std::string packed;
    archive_write_set_format_gnutar(tar.get());
    archive_write_add_filter_zstd(tar.get());
    archive_write_set_bytes_in_last_block(tar.get(), 1);
    require(archive_write_open(tar.get(), &packed, nullptr, collect, nullptr) == ARCHIVE_OK, tar.get());
    for (const auto& [path, contents] : files) {
        const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
        archive_entry_set_pathname(entry.get(), path.c_str());
        archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
        archive_entry_set_size(entry.get(), contents.size());
        require(archive_write_header(tar.get(), entry.get()) >= ARCHIVE_WARN, tar.get());
        require(archive_write_data(tar.get(), contents.data(), contents.size()) >= 0, tar.get());
    }
    require(archive_write_close(tar.get()) == ARCHIVE_OK, tar.get());
    return packed;
}

// JSON holds only UTF-8, and a path need not be that.
llvm::json::Array readable(const Arguments& names) {
    llvm::json::Array array;
    for (const std::string& name : names) array.push_back(llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name));
    return array;
}

}  // namespace

Files read_tar(std::string_view bytes) {
    const std::unique_ptr<archive, int (*)(archive*)> tar(archive_read_new(), archive_read_free);
    archive_read_support_format_tar(tar.get());
    archive_read_support_filter_zstd(tar.get());
    require(archive_read_open_memory(tar.get(), bytes.data(), bytes.size()) == ARCHIVE_OK, tar.get());
    Files files;
    archive_entry* entry = nullptr;
    for (int status = 0; (status = archive_read_next_header(tar.get(), &entry)) != ARCHIVE_EOF;) {
        require(status >= ARCHIVE_WARN && archive_entry_pathname(entry) != nullptr, tar.get());
        std::string& contents = files[archive_entry_pathname(entry)];
        contents.resize(archive_entry_size(entry));
        require(archive_read_data(tar.get(), contents.data(), contents.size()) == std::ssize(contents), tar.get());
    }
    return files;
}

Kit Kit::unpack(std::string_view packed) {
    Kit kit;
    kit.files = read_tar(packed);
    kit.arguments = split_arguments(kit.files[kArguments]);
    const llvm::json::Value description = checked(llvm::json::parse(kit.files[kManifest]));
    llvm::json::Path::Root root(kManifest);
    llvm::json::ObjectMapper fields(description, root);
    Manifest& manifest = kit.manifest;
    if (!fields || !fields.map("libc", manifest.libc) || !fields.map("heap", manifest.heap) ||
        !fields.map("compiled_objects", manifest.compiled_objects) ||
        !fields.map("plain_inputs", manifest.plain_inputs) ||
        !fields.map("forward_stack_inputs", manifest.forward_stack_inputs)) {
        checked(root.getError());
    }
    return kit;
}

std::string Kit::pack() const {
    Files all = files;
    all[kArguments] = join_arguments(arguments);
    const llvm::json::Value description = llvm::json::Object{
        {"libc", manifest.libc},
        {"heap", manifest.heap},
        {"compiled_objects", manifest.compiled_objects},
        {"plain_inputs", readable(manifest.plain_inputs)},
        {"forward_stack_inputs", readable(manifest.forward_stack_inputs)},
    };
    all[kManifest] = llvm::formatv("{0:2}\n", description);
    return write_tar(all);
}

void Kit::extract_to(const Path& folder) const {
    for (const auto& [name, contents] : files) {
        const Path path = Path(name).lexically_normal();
        if (path.empty() || path.is_absolute() || *path.begin() == "..") {
            throw Failure("the kit names a file outside itself: " + name);
        }
        std::filesystem::create_directories((folder / path).parent_path());
        write_file(folder / path, contents);
    }
}

}  // namespace mvee::toolchain
