#include "compiler-plugins/linker/make_kit.h"

#include <llvm/Object/ArchiveWriter.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler-plugins/linker/checked.h"
#include "compiler-plugins/linker/elf.h"
#include "compiler-plugins/passes/marks.h"

namespace mvee::toolchain {
namespace {

// Where lld's --reproduce puts a file.
std::string kit_path(const Path& path) { return std::filesystem::absolute(path).lexically_normal().relative_path(); }

llvm::SmallVector<llvm::StringRef> lines(llvm::StringRef text) {
    llvm::SmallVector<llvm::StringRef> parts;
    text.split(parts, '\n', -1, false);
    return parts;
}

// The compiler's and the libc's own files, which are no news to the user.
bool is_toolchain_file(const Path& path) {
    const std::string name = path.filename();
    return path.native().starts_with(kit_path(support_file(""))) || name.starts_with("libgcc") ||
           name.find("clang_rt.") != std::string::npos || name.ends_with("_nonshared.a") ||
           (path.native().find("lib/") != std::string::npos && name.substr(0, 4).find("crt") != std::string::npos);
}

class KitMaker {
public:
    KitMaker(const VariantLinker::Survey& survey, std::optional<Libc> libc)
        : libc_(libc), needed_(elf::needed_libraries(survey.image)) {
        kit_.manifest.libc = !libc ? "none" : *libc == Libc::kMusl ? "musl" : "system";
        for (const llvm::StringRef line : lines(survey.trace)) {
            if (!line.ends_with(")")) continue;
            // Either name may hold a parenthesis itself.
            for (size_t open = line.find('('); open != llvm::StringRef::npos; open = line.find('(', open + 1)) {
                if (open == 0) continue;
                used_members_[kit_path(line.take_front(open).str())].insert(
                    line.slice(open + 1, line.size() - 1).str());
            }
        }
        for (auto& [name, contents] : read_tar(survey.inputs_tar)) {
            kit_.files[name.substr(name.find('/') + 1)] = std::move(contents);
        }
    }

    Kit make() && {
        const std::string response = std::move(kit_.files["response.txt"]);
        kit_.files.erase("response.txt");
        for (auto& [path, contents] : kit_.files) contents = reduced(path, std::move(contents));
        kit_.manifest.heap = has_our_heap_ && !has_own_malloc_;
        take_arguments(response);
        return std::move(kit_);
    }

private:
    std::string reduced(const std::string& path, std::string contents) {
        if (contents.starts_with(llvm::object::ArchiveMagic)) return reduced_archive(path, contents);
        if (contents.starts_with("BC\xc0\xde")) note(kit_.manifest.plain_inputs, path);
        switch (elf::kind_of(contents)) {
            case elf::Kind::kObject: return reduced_object(path, std::move(contents));
            case elf::Kind::kSharedLibrary:
            case elf::Kind::kMovableExecutable: return reduced_library(path, std::move(contents));
            default: return contents;
        }
    }

    std::string reduced_object(const std::string& path, std::string object) {
        if (is_toolchain_file(path)) {
            has_our_heap_ |= elf::defines(object, "__mvee_allocate");
        } else {
            take_stock(path, object);
        }
        return elf::hollowed(std::move(object));
    }

    void take_stock(const std::string& path, std::string_view object) {
        has_own_malloc_ |= elf::defines(object, "malloc");
        if (elf::has_section(object, passes::kForwardStackMark)) note(kit_.manifest.forward_stack_inputs, path);
        const bool for_musl = elf::has_section(object, passes::kMuslMark);
        if (!for_musl && !elf::has_section(object, passes::kSystemMark)) {
            note(kit_.manifest.plain_inputs, path);
            return;
        }
        ++kit_.manifest.compiled_objects;
        if (libc_ && for_musl != (libc_ == Libc::kMusl) && note(mismatched_, path)) {
            llvm::errs() << "mvee-cc: warning: " << mismatched_.back() << " was compiled for "
                         << (for_musl ? "musl but is linked with glibc" : "glibc but is linked with musl")
                         << ", and some of their types differ; use --libc=system throughout\n";
        }
    }

    std::string reduced_archive(const std::string& path, std::string_view contents) {
        const auto archive = checked(llvm::object::Archive::create({contents, path}));
        const std::set<std::string>& used = used_members_[path];
        std::vector<std::unique_ptr<llvm::MemoryBuffer>> buffers;
        llvm::Error error = llvm::Error::success();
        for (const auto& child : archive->children(error)) {
            const std::string name = checked(child.getName()).str();
            if (!used.contains(name)) continue;
            const std::string object = reduced(path, checked(child.getBuffer()).str());
            buffers.push_back(llvm::MemoryBuffer::getMemBufferCopy(object, name));
        }
        checked(std::move(error));

        std::vector<llvm::NewArchiveMember> members;
        members.reserve(buffers.size());
        for (const auto& buffer : buffers) members.emplace_back(buffer->getMemBufferRef());
        return checked(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab,
                                                  llvm::object::Archive::K_GNU, true, false))
            ->getBuffer()
            .str();
    }

    // A library without a name of its own is known by its path, which will be another in the kit.
    std::string reduced_library(const std::string& path, std::string library) const {
        const auto name = std::ranges::find(needed_, path, kit_path);
        library = elf::hollowed(std::move(library));
        return name == needed_.end() ? library : elf::with_soname(std::move(library), *name);
    }

    // lld has written one option a line, with paths into its tar file.
    void take_arguments(llvm::StringRef response) {
        unsigned objects = 0;
        for (const llvm::StringRef line : lines(response)) {
            Arguments words = split_arguments(line);
            if (words.empty() || is_left_out(words.front())) continue;
            if (line.contains(VariantLinker::kFirstOwnArgument)) break;
            // The compiler's temporary names would keep builds from being reproducible.
            if (words.size() == 1 && words.front().ends_with(".o") && kit_.files.contains(words.front())) {
                auto file = kit_.files.extract(words.front());
                file.key() = words.front() = renamed_[words.front()] = std::to_string(++objects) + ".o";
                kit_.files.insert(std::move(file));
            } else if (renamed_.contains(words.front())) {
                words.front() = renamed_[words.front()];
            }
            append(kit_.arguments, words);
        }
    }

    // A new link takes its search path from the installed program, and writes nothing but its output.
    static bool is_left_out(llvm::StringRef option) {
        static const std::set<llvm::StringRef> kLeftOut = {"o",           "rpath",
                                                           "Map",         "dependency-file",
                                                           "why-extract", "print-archive-stats",
                                                           "print-map",   "trace-symbol",
                                                           "trace",       "cref",
                                                           "verbose",     "v"};
        return option.starts_with("-") && kLeftOut.contains(option.ltrim('-').split('=').first);
    }

    // Returns whether it is new.
    static bool note(Arguments& list, const Path& path) {
        const std::string name = path.filename();
        if (llvm::is_contained(list, name)) return false;
        list.push_back(name);
        return true;
    }

    std::optional<Libc> libc_;
    Arguments needed_;
    Arguments mismatched_;
    std::map<std::string, std::set<std::string>> used_members_;
    std::map<std::string, std::string> renamed_;
    bool has_our_heap_ = false;
    bool has_own_malloc_ = false;
    Kit kit_;
};

}  // namespace

Kit make_kit(const VariantLinker::Survey& survey, std::optional<Libc> libc) { return KitMaker(survey, libc).make(); }

}  // namespace mvee::toolchain
