// mvee inspect: says which protections a program would get under the monitor.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/Program.h>

#include "compiler-plugins/linker/elf.h"
#include "compiler-plugins/linker/kit.h"
#include "compiler-plugins/linker/payload.h"
#include "compiler-plugins/tools/command.h"

namespace mvee::toolchain {
namespace {

struct Protection {
    const char* name;
    const char* extent;  // "yes", "partly" or "no".
    std::string detail;
};

struct Report {
    std::string kind;
    std::string interpreter;
    std::vector<bundle::Image> variants;
    std::vector<Protection> protections;
    Manifest manifest;
    Arguments libraries;
};

constexpr std::array kBuiltProtections = {"stack", "globals", "code", "uninitialised", "heap", "call numbers"};

Protection addresses(elf::Kind kind) {
    if (kind == elf::Kind::kFixedExecutable) {
        return {"addresses", "partly", "not position independent: its own code and globals are equal in all variants"};
    }
    return {"addresses", "yes", "no address is valid in two variants"};
}

// A protection that the compiler gives to each object that it sees.
Protection compiled(const char* name, const Manifest& manifest, bool complete, const char* detail) {
    if (manifest.compiled_objects == 0) return {name, "no", "no input was compiled by mvee-cc"};
    return {name, complete && manifest.plain_inputs.empty() ? "yes" : "partly", detail};
}

void describe_built(Report& report, const Program& program, const bundle::Payload& payload) {
    report.manifest = Kit::unpack(program.contents(payload.directory.kit)).manifest;
    const Manifest& manifest = report.manifest;
    report.kind = "built";
    report.variants = {{.offset = 0, .size = payload.program_size}};
    for (const bundle::Image& image : std::span(payload.directory.embedded).first(payload.directory.embedded_count)) {
        report.variants.push_back({.offset = payload.offset + image.offset, .size = image.size});
    }
    const bool permuted = elf::has_note(program.bytes, MVEE_NOTE_CALL_NUMBERS);
    const Protection stack = manifest.libc == "none"
                                 ? Protection{"stack", "no", "linked without a C library"}
                                 : compiled("stack", manifest, manifest.forward_stack_inputs.empty(),
                                            "frames and their objects run in opposite directions");
    report.protections.insert(
        report.protections.end(),
        {stack, compiled("globals", manifest, true, "in opposite orders"),
         compiled("code", manifest, true, permuted ? "functions shuffled, libc's too" : "functions shuffled"),
         compiled("uninitialised", manifest, true, "locals start as zero"),
         manifest.heap ? Protection{"heap", "yes", "opposite directions, different reuse, zeroed"}
                       : Protection{"heap", "no", "the program has an allocator of its own, or none"},
         permuted ? Protection{"call numbers", "yes", "permuted in each variant"}
                  : Protection{"call numbers", "no", "only musl permutes them"}});
}

Report examine(const Path& path, unsigned scripts_left = 4) {
    const Program program = Program::open(path);
    if (program.bytes.starts_with("#!") && scripts_left > 0) {
        const std::string interpreter = llvm::getToken(llvm::StringRef(program.bytes).drop_front(2)).first.str();
        Report report = examine(interpreter, scripts_left - 1);
        if (report.interpreter.empty()) report.interpreter = interpreter;
        return report;
    }
    try {
        const elf::Kind kind = elf::kind_of(program.bytes);
        if (kind == elf::Kind::kOtherMachine) throw Failure("not for x86-64");
        if (kind == elf::Kind::kSharedLibrary) {
            throw Failure("a shared library; inspect a program that uses it");
        }
        if (kind != elf::Kind::kFixedExecutable && kind != elf::Kind::kMovableExecutable) {
            throw Failure("not an executable");
        }
        Report report;
        report.protections = {addresses(kind)};
        report.libraries = elf::needed_libraries(program.bytes);
        if (program.payload) {
            describe_built(report, program, *program.payload);
        } else {
            report.kind = "stock";
            for (const char* name : kBuiltProtections) report.protections.push_back({name, "no", "needs mvee-cc"});
        }
        return report;
    } catch (const Failure& failure) {
        throw Failure(path.string() + ": " + failure.what());
    }
}

void print_text(const std::string& name, const Report& report) {
    llvm::raw_ostream& out = llvm::outs();
    out << name << ": ";
    if (!report.interpreter.empty()) out << "a script for " << report.interpreter << ", ";
    if (report.variants.empty()) {
        out << "a stock program\n";
    } else {
        out << "built by mvee-cc, " << report.variants.size() << " variants, libc " << report.manifest.libc << "\n";
    }
    for (const Protection& protection : report.protections) {
        out << llvm::format("  %-14s %-7s", protection.name, protection.extent) << protection.detail << "\n";
    }
    const auto list = [&](const char* title, const Arguments& names) {
        if (!names.empty()) out << title << ": " << llvm::join(names, ", ") << "\n";
    };
    list("Plain inputs, not compiled by mvee-cc", report.manifest.plain_inputs);
    list("Compiled with --no-reverse-stack", report.manifest.forward_stack_inputs);
    list("Shared libraries, each with one layout for all variants", report.libraries);
}

void print_json(const Report& report) {
    llvm::json::Object protections;
    for (const Protection& protection : report.protections) protections[protection.name] = protection.extent;
    llvm::json::Array variants;
    for (const bundle::Image& image : report.variants) {
        variants.push_back(llvm::json::Object{{"offset", image.offset}, {"size", image.size}});
    }
    const auto unless_empty = [](const std::string& text) { return text.empty() ? llvm::json::Value(nullptr) : text; };
    const llvm::json::Value json = llvm::json::Object{
        {"version", 1},
        {"kind", report.kind},
        {"interpreter", unless_empty(report.interpreter)},
        {"libc", unless_empty(report.manifest.libc)},
        {"variants", std::move(variants)},
        {"protections", std::move(protections)},
        {"plain_inputs", report.manifest.plain_inputs},
        {"forward_stack_inputs", report.manifest.forward_stack_inputs},
        {"shared_libraries", report.libraries},
    };
    llvm::outs() << llvm::formatv("{0:2}\n", json);
}

// As `mvee run` would find it, or else a file in the current folder.
Path locate(const std::string& name) {
    if (name.empty()) throw Failure("the program's name is empty");
    const auto found = llvm::sys::findProgramByName(name);
    return found ? *found : name;
}

}  // namespace
}  // namespace mvee::toolchain

int main(int argc, char** argv) {
    using namespace mvee::toolchain;
    namespace cl = llvm::cl;
    cl::OptionCategory options("Options");
    cl::opt<std::string> name(cl::Positional, cl::Required, cl::desc("PROGRAM"), cl::cat(options));
    cl::opt<bool> json("json", cl::desc("Print JSON"), cl::cat(options));

    const char* overview = "Shows which protections a program would get under `mvee run`.\n";
    return run_command("mvee inspect", overview, options, {argv, argv + argc}, [&] {
        const Path path = locate(name);
        const Report report = examine(path);
        json ? print_json(report) : print_text(path, report);
    });
}
