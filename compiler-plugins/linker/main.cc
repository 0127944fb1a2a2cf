// mvee-ld: the linker that mvee-cc gives to Clang. It has lld link each variant of an executable.
#include <llvm/Support/raw_ostream.h>

#include <algorithm>

#include "compiler-plugins/linker/elf.h"
#include "compiler-plugins/linker/make_kit.h"

namespace mvee::toolchain {
namespace {

bool has_any(const Arguments& arguments, std::initializer_list<std::string_view> words) {
    return std::ranges::find_first_of(arguments, words) != arguments.end();
}

Path output_of(const Arguments& arguments) {
    const auto option = std::find(arguments.rbegin(), arguments.rend(), "-o");
    return option == arguments.rend() || option == arguments.rbegin() ? "a.out" : *(option - 1);
}

// Where lld is stricter than the GNU linker, for which most programs were written.
Arguments lenient_defaults() { return {"--undefined-version", "-z", "nostart-stop-gc"}; }

// A library for glibc would bring a second C library along.
void refuse_glibc_libraries(const Arguments& arguments) {
    for (const std::string& argument : arguments) {
        const std::string name = Path(argument).filename();
        if (argument.starts_with('-') || name.find(".so") == std::string::npos || argument == output_of(arguments) ||
            !std::filesystem::is_regular_file(argument)) {
            continue;
        }
        const std::string file = read_file(argument);
        if (elf::kind_of(file) == elf::Kind::kSharedLibrary && has_any(elf::needed_libraries(file), {"libc.so.6"})) {
            throw Failure(argument + " was built for glibc, not musl; use --libc=system");
        }
    }
}

[[noreturn]] void link_library(const Arguments& arguments, Libc libc) {
    Arguments line = lenient_defaults();
    if (libc == Libc::kMusl) line.push_back("-L" + support_file("musl/lib/for-libraries").string());
    append(line, arguments);
    replace_process(lld(), line);
}

// The list also serves as a version script, so that the program's own cannot hide these symbols.
Arguments exporting(const Path& list) {
    return {"--export-dynamic-symbol-list=" + list.string(), "--version-script=" + list.string()};
}

Arguments executable_arguments(const Arguments& arguments, std::optional<Libc> libc) {
    Arguments line = lenient_defaults();
    // Page-aligned segments give the variants' relocated data equal sizes.
    append(line, {"-z", "now", "-z", "separate-loadable-segments"});
    // musl would give a thread 128 KiB of stack, where programs are used to 8 MiB.
    if (libc == Libc::kMusl) append(line, {"-z", "stack-size=8388608"});

    // The heap comes after any allocator of the program's own, and before glibc's.
    const auto libc_argument = std::ranges::find(arguments, "-lc");
    line.insert(line.end(), arguments.begin(), libc_argument);
    if (libc == Libc::kSystem) append(line, {"--undefined=malloc", support_file("libmvee_heap.a")});
    line.insert(line.end(), libc_argument, arguments.end());

    append(line, {"-pie", support_file("direction.o")});
    // musl 1.2.3 cannot read packed relocations.
    if (libc == Libc::kMusl)
        append(line, {"--no-dynamic-linker", "--pack-dyn-relocs=none", "-znopack-relative-relocs"});
    if (libc) {
        append(line, {support_file("guard.o"), support_file("mirror.o")});
        append(line, exporting(support_file("runtime.symbols")));
    }
    return line;
}

bool uses_shared_libraries(const VariantLinker::Survey& survey) {
    const auto links = [&](std::string_view member) { return survey.trace.find(member) != std::string::npos; };
    return !elf::needed_libraries(survey.image).empty() ||
           std::ranges::any_of(std::array{"/libc.a(dlopen.lo)", "/libc.a(dlsym.lo)", "/libc.a(dladdr.lo)"}, links);
}

// Libraries may call any part of libc. The first link has shown that the program itself defines nothing twice, so a
// second definition can only be libc's, which gives way.
Arguments dynamic_linker_arguments() {
    Arguments line = {support_file("musl/lib/whole-libc.o"), "--allow-multiple-definition"};
    append(line, exporting(support_file("musl/lib/libc.symbols")));
    return line;
}

void link_executable(Arguments line, const Path& output, std::optional<Libc> libc, const Layout& layout) {
    std::optional<VariantLinker> linker(std::in_place, line, layout);
    VariantLinker::Survey survey = linker->survey();
    if (libc == Libc::kMusl && uses_shared_libraries(survey)) {
        std::erase(line, "-lc");
        append(line, dynamic_linker_arguments());
        survey = linker.emplace(line, layout).survey();
    }
    linker->write(make_kit(survey, libc).pack(), output);
}

// A missing library, a run-time for sanitizers or profiling, or a fortified object.
bool hints_at_glibc(llvm::StringRef messages) {
    return std::ranges::any_of(std::array{"unable to find library", "libclang_rt.", "gcrt1.o", "_chk\n"},
                               [&](const char* sign) { return messages.contains(sign); });
}

int link(const Arguments& arguments) {
    Options options;
    const char* from_driver = std::getenv(kOptionsVariable);
    for (const std::string& option : split_arguments(from_driver != nullptr ? from_driver : "")) options.take(option);
    if (!options.libc) throw Failure("mvee-ld is not to be run directly; link with mvee-cc");

    if (has_any(arguments, {"-r", "--relocatable", "--version", "-version", "--help"}))
        replace_process(lld(), arguments);
    if (options.libc == Libc::kMusl) refuse_glibc_libraries(arguments);
    if (has_any(arguments, {"-shared", "--shared", "-Bshareable"})) link_library(arguments, *options.libc);

    const std::optional<Libc> libc = has_any(arguments, {"-lc"}) ? options.libc : std::nullopt;
    try {
        link_executable(executable_arguments(arguments, libc), output_of(arguments), libc, options.layout);
    } catch (const LinkFailure& failure) {
        if (libc == Libc::kMusl && hints_at_glibc(failure.messages)) {
            llvm::errs() << "mvee-cc: note: the system's libraries are built for glibc; --libc=system uses them\n";
        }
        return 1;
    }
    return 0;
}

}  // namespace
}  // namespace mvee::toolchain

int main(int argc, char** argv) {
    using namespace mvee::toolchain;
    return run_main("mvee-cc", 1, [&] { return link(expanded_arguments({argv + 1, argv + argc})); });
}
