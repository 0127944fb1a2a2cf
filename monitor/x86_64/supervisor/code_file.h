// An ELF file in memory, as far as finding instructions needs it. All places are offsets in the file.
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include <memory>
#include <optional>
#include <string_view>

#include "monitor/base/messages.h"

namespace mvee::supervisor {

class CodeFile {
public:
    struct Range {
        size_t start, end;
    };

    explicit CodeFile(Bytes bytes);

    Bytes bytes() const { return bytes_; }
    // The sections that hold code, or the segments if the file has no sections.
    const std::vector<Range>& code() const { return code_; }

    // An instruction boundary at or before `offset`, if the unwinding tables know one.
    std::optional<size_t> boundary_before(size_t offset);
    std::optional<size_t> find_exported_function(std::string_view name) const;

private:
    std::optional<size_t> offset_of(uint64_t address) const;

    Bytes bytes_;
    std::unique_ptr<Elf, int (*)(Elf*)> elf_;
    std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> frames_{nullptr, dwarf_cfi_end};
    std::vector<GElf_Phdr> segments_;
    std::vector<Range> code_;
};

}  // namespace mvee::supervisor
