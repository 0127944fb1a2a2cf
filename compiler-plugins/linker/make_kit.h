#pragma once

#include "compiler-plugins/linker/kit.h"
#include "compiler-plugins/linker/variants.h"

namespace mvee::toolchain {

// Keeps what the surveyed link needed, and takes stock of its inputs. Warns of objects compiled for the other libc.
Kit make_kit(const VariantLinker::Survey& survey, std::optional<Libc> libc);

}  // namespace mvee::toolchain
