#pragma once

#include <llvm/Support/Error.h>

#include "compiler-plugins/support/support.h"

namespace mvee::toolchain {

// Turns LLVM's way to report an error into ours.
inline void checked(llvm::Error error) {
    if (error) throw Failure(llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> result) {
    checked(result.takeError());
    return std::move(*result);
}

}  // namespace mvee::toolchain
