// Writes and opens the payload that bundle/format.h describes.
#pragma once

#include <optional>
#include <span>

#include "compiler-plugins/bundle/format.h"
#include "compiler-plugins/support/support.h"

namespace mvee::toolchain {

// An object file for the link of the first variant.
std::string payload_object(std::span<const std::string> embedded, std::string_view kit);

// Build systems rewrite a program's library search path in place when they install it, knowing nothing of the other
// variants. This makes those read the first variant's.
void share_search_path(const Path& program);

struct Program {
    std::string bytes;
    std::optional<bundle::Payload> payload;  // Whole, and of this version.

    // Fails with the reason if the file is unreadable or damaged.
    static Program open(const Path& path);

    // For an image that the payload's directory names.
    std::string_view contents(const bundle::Image& image) const;
};

}  // namespace mvee::toolchain
