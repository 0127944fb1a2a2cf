// mvee-cc and mvee-c++: Clang with the passes, the chosen C library, and mvee-ld as its linker.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>

#include "compiler-plugins/passes/marks.h"
#include "compiler-plugins/support/options.h"
#include "compiler-plugins/support/support.h"

namespace mvee::toolchain {
namespace {

constexpr const char* kHelp = R"(A C and C++ compiler for programs that carry their own variants. Its options:

  --libc=musl         The diversified musl. The default for C
  --libc=system       glibc and the system's libraries. The default for C++
  --variants=N        How many variants a program carries, from 2 (the default) to 16
  --seed=N            Decides the layouts; 0 by default
  --reversed-first    Let a native run use a reversed variant
  --no-reverse-stack  Keep this file's locals in the ordinary frame in all variants

All other options are Clang's.

)";

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

// Variants are position independent, laid out by lld from one section for each symbol, and relinked without a compiler.
bool is_overruled(std::string_view argument) {
    return argument.starts_with("-flto") || argument.starts_with("-fuse-ld=") || argument.starts_with("--ld-path=") ||
           is_one_of(argument, {"-no-pie", "-nopie", "-fno-pie", "-fno-PIE", "-fno-pic", "-fno-PIC",
                                "-fno-function-sections", "-fno-data-sections"});
}

bool concerns_unwinder(std::string_view argument) {
    return is_one_of(argument, {"-fexceptions", "-static-libgcc", "-shared-libgcc"});
}

// The next word is not an option of the driver, whatever it looks like.
bool takes_foreign_value(std::string_view argument) {
    return is_one_of(argument, {"-o", "-MF", "-MT", "-MQ", "-Xlinker", "-Xclang", "-Xassembler", "-Xpreprocessor"});
}

bool implies_cxx(std::string_view argument) {
    if (is_one_of(argument, {"c++", "c++-header", "-xc++", "-xc++-header", "-lstdc++"})) return true;
    return !argument.starts_with('-') &&
           is_one_of(Path(argument).extension().native(), {".cc", ".cpp", ".cxx", ".c++", ".C", ".ii", ".hpp", ".hh"});
}

struct Invocation {
    Options options;
    Arguments ours;
    Arguments clangs;
    bool cxx = false;
};

Invocation parse(const Arguments& arguments) {
    Invocation invocation;
    for (auto word = arguments.begin(); word != arguments.end(); ++word) {
        if (invocation.options.take(*word)) {
            invocation.ours.push_back(*word);
        } else if (is_one_of(*word, {"-m16", "-m32", "-mx32"})) {
            throw Failure(*word + ": only x86-64 programs can be built");
        } else if (is_one_of(*word, {"-static", "--static"})) {
            invocation.clangs.emplace_back("-static-pie");
        } else if (!is_overruled(*word)) {
            invocation.cxx |= implies_cxx(*word);
            invocation.clangs.push_back(*word);
            if (takes_foreign_value(*word) && word + 1 != arguments.end()) invocation.clangs.push_back(*++word);
        }
    }
    return invocation;
}

Arguments added_arguments(const Options& options, Libc libc) {
    Arguments added = {
        "--start-no-unused-arguments",
        "-fpass-plugin=" + support_file("passes.so").string(),
        "--ld-path=" + support_file("mvee-ld").string(),
        "-ffunction-sections",
        "-fdata-sections",
        "-ftrivial-auto-var-init=zero",
        // A reversed variant does not touch its objects' places, but must meet the stack's end all the same.
        "-fstack-clash-protection",
        // It cannot follow a variable into the mirror.
        "-Xclang",
        "-fexperimental-assignment-tracking=disabled",
    };
    if (!options.reverse_stack) {
        append(added, {"-Xclang", "-default-function-attr", "-Xclang", passes::kForwardStackAttribute});
    }
    if (libc == Libc::kMusl) {
        append(added, {"--target=x86_64-linux-musl", "--sysroot=" + support_file("musl").string(),
                       "--rtlib=compiler-rt", "--unwindlib=none"});
    }
    added.emplace_back("--end-no-unused-arguments");
    return added;
}

[[noreturn]] void compile(const Arguments& arguments, bool cxx_driver) {
    Invocation invocation = parse(arguments);
    const bool cxx = cxx_driver || invocation.cxx;
    const Libc libc = invocation.options.libc.value_or(cxx ? Libc::kSystem : Libc::kMusl);
    if (cxx && libc == Libc::kMusl) throw Failure("--libc=musl: there is no C++ library for musl; use --libc=system");

    // There is no unwinder for musl, and nothing that throws.
    if (libc == Libc::kMusl) std::erase_if(invocation.clangs, concerns_unwinder);
    if (std::ranges::count(invocation.clangs, "--help") > 0) std::cout << kHelp << std::flush;

    invocation.ours.emplace_back(libc == Libc::kMusl ? "--libc=musl" : "--libc=system");
    setenv(kOptionsVariable, join_arguments(invocation.ours).c_str(), 1);
    Arguments line = added_arguments(invocation.options, libc);
    append(line, invocation.clangs);
    replace_process(Path(MVEE_LLVM_BIN) / (cxx_driver ? "clang++" : "clang"), line);
}

}  // namespace
}  // namespace mvee::toolchain

int main(int argc, char** argv) {
    using namespace mvee::toolchain;
    const std::string name = Path(argv[0]).filename();
    return run_main(name, 1,
                    [&]() -> int { compile(expanded_arguments({argv + 1, argv + argc}), name.ends_with("++")); });
}
