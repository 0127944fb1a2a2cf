#include "compiler-plugins/support/options.h"

#include <llvm/ADT/StringRef.h>

#include "compiler-plugins/bundle/format.h"
#include "compiler-plugins/support/support.h"

namespace mvee::toolchain {

bool Options::take(std::string_view argument) {
    const auto [name, value] = llvm::StringRef(argument).split('=');
    const auto require = [&](bool holds, const std::string& wanted) {
        if (!holds) throw Failure(std::string(argument) + ": expected " + wanted);
    };
    if (name == "--libc") {
        require(value == "musl" || value == "system", "--libc=musl or --libc=system");
        libc = value == "musl" ? Libc::kMusl : Libc::kSystem;
    } else if (name == "--seed") {
        require(!value.getAsInteger(10, layout.seed), "--seed=N with a whole number");
    } else if (name == "--variants") {
        const bool is_number = !value.getAsInteger(10, layout.variants);
        require(is_number && layout.variants >= 2 && layout.variants <= bundle::kMaxVariants,
                "--variants=N with a number from 2 to " + std::to_string(bundle::kMaxVariants));
    } else if (argument == "--reversed-first") {
        layout.reversed_first = true;
    } else if (argument == "--no-reverse-stack") {
        reverse_stack = false;
    } else {
        return false;
    }
    return true;
}

}  // namespace mvee::toolchain
