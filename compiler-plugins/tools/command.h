// What `mvee diversify` and `mvee inspect` share.
#pragma once

#include <llvm/Support/CommandLine.h>

#include "compiler-plugins/support/support.h"

namespace mvee::toolchain {

// Parses the options of `category`, and runs `body`. A failure has the status that all of mvee's commands use.
inline int run_command(const char* name, const char* overview, llvm::cl::OptionCategory& category,
                       std::span<char*> arguments, const std::function<void()>& body) {
    constexpr int kFailed = 125;
    std::vector<const char*> words(arguments.begin(), arguments.end());
    words.front() = name;
    llvm::cl::HideUnrelatedOptions(category);
    llvm::cl::getRegisteredOptions()["version"]->removeArgument();
    if (!llvm::cl::ParseCommandLineOptions(words.size(), words.data(), overview, &llvm::errs())) return kFailed;
    return run_main("mvee", kFailed, [&] {
        body();
        return 0;
    });
}

}  // namespace mvee::toolchain
