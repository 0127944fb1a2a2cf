// Links the variants of a program and joins them into one file.
#pragma once

#include "compiler-plugins/support/options.h"
#include "compiler-plugins/support/support.h"

namespace mvee::toolchain {

// lld failed. Its own messages have been printed.
struct LinkFailure : Failure {
    explicit LinkFailure(std::string messages) : Failure("the link failed"), messages(std::move(messages)) {}
    std::string messages;
};

Path lld();

class VariantLinker {
public:
    // Everything from the argument that holds this text on belongs to one variant.
    static constexpr std::string_view kFirstOwnArgument = "__mvee_direction=";

    VariantLinker(Arguments arguments, const Layout& layout) : arguments_(std::move(arguments)), layout_(layout) {}

    // What lld tells about a link.
    struct Survey {
        std::string image;
        std::string trace;       // The objects, archive members and libraries that it used, one a line.
        std::string inputs_tar;  // Its --reproduce file.
    };

    // Links an embedded variant, which `write` will use.
    Survey survey();
    void write(std::string_view kit, const Path& output);

private:
    void link(unsigned index, const Path& output, const Arguments& extra) const;
    std::string link_embedded(unsigned index, Arguments extra = {}) const;
    bool try_write(std::string_view kit, const Path& output);

    Arguments arguments_;
    Layout layout_;
    unsigned attempt_ = 0;
    std::vector<std::string> embedded_;
    Scratch scratch_;
};

}  // namespace mvee::toolchain
