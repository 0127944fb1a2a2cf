#include "compiler-plugins/support/support.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/StringSaver.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace mvee::toolchain {
namespace {

[[noreturn]] void fail(std::string_view action, const Path& path, const std::error_code& error) {
    throw Failure("cannot " + std::string(action) + " " + path.string() + ": " + error.message());
}

std::error_code last_error() { return {errno, std::generic_category()}; }

// Arguments that are too long for the kernel go through an inherited response file.
Arguments command_line(const Path& program, const Arguments& arguments) {
    const std::vector<llvm::StringRef> views(arguments.begin(), arguments.end());
    Arguments line = {program};
    if (llvm::sys::commandLineFitsWithinSystemLimits(program.native(), views)) {
        append(line, arguments);
    } else {
        const Path file = "/proc/self/fd/" + std::to_string(memfd_create("arguments", 0));
        write_file(file, join_arguments(arguments));
        line.push_back("@" + file.string());
    }
    return line;
}

}  // namespace

int run_main(std::string_view name, int failure_status, const std::function<int()>& body) {
    try {
        return body();
    } catch (const std::exception& error) {
        llvm::errs() << name << ": " << error.what() << "\n";
        return failure_status;
    }
}

Path support_file(const Path& name) {
    const Path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    const Path lib = folder.filename() == "bin" ? folder.parent_path() / "lib/mvee" : folder;
    return lib / name;
}

std::string read_file(const Path& path) {
    const auto buffer = llvm::MemoryBuffer::getFile(path.native());
    if (!buffer) fail("read", path, buffer.getError());
    return (*buffer)->getBuffer().str();
}

void write_file(const Path& path, std::string_view contents) {
    std::error_code error;
    llvm::raw_fd_ostream file(path.native(), error);
    if (error) fail("write", path, error);
    file << contents;
    file.close();
    error = file.error();
    file.clear_error();
    if (error) fail("write", path, error);
}

Scratch::Scratch(const Path& parent) {
    std::string name = std::filesystem::absolute(parent) / "mvee-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail("write into", parent, last_error());
    path_ = name;
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

Arguments expanded_arguments(std::span<char*> arguments) {
    llvm::BumpPtrAllocator memory;
    llvm::SmallVector<const char*> words(arguments.begin(), arguments.end());
    llvm::cl::ExpansionContext context(memory, llvm::cl::TokenizeGNUCommandLine);
    if (llvm::Error error = context.expandResponseFiles(words)) throw Failure(llvm::toString(std::move(error)));
    return {words.begin(), words.end()};
}

Arguments split_arguments(std::string_view text) {
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    llvm::SmallVector<const char*> words;
    llvm::cl::TokenizeGNUCommandLine(text, saver, words);
    return {words.begin(), words.end()};
}

std::string join_arguments(const Arguments& arguments) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    for (const std::string& argument : arguments) {
        llvm::sys::printArg(stream, argument, true);
        stream << '\n';
    }
    return text;
}

void append(Arguments& arguments, const Arguments& more) {
    arguments.insert(arguments.end(), more.begin(), more.end());
}

void replace_process(const Path& program, const Arguments& arguments) {
    Arguments line = command_line(program, arguments);
    std::vector<char*> words;
    words.reserve(line.size() + 1);
    for (std::string& word : line) words.push_back(word.data());
    words.push_back(nullptr);
    execv(program.c_str(), words.data());
    fail("run", program, last_error());
}

bool run_process(const Path& program, const Arguments& arguments, const Path& out, const Path& errors) {
    const Arguments line = command_line(program, arguments);
    const std::vector<llvm::StringRef> words(line.begin(), line.end());
    const auto redirect = [](const Path& path) -> std::optional<llvm::StringRef> {
        if (path.empty()) return std::nullopt;
        std::filesystem::remove(path);
        return path.native();
    };
    std::string problem;
    const int status = llvm::sys::ExecuteAndWait(program.native(), words, std::nullopt,
                                                 {std::nullopt, redirect(out), redirect(errors)}, 0, 0, &problem);
    if (status < 0) throw Failure("cannot run " + program.string() + ": " + problem);
    return status == 0;
}

}  // namespace mvee::toolchain
