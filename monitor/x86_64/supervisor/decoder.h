// Finds instruction boundaries in code, with Capstone.
#pragma once

#include <capstone/capstone.h>

#include <optional>
#include <vector>

#include "monitor/base/messages.h"

namespace mvee::supervisor {

struct Instruction {
    size_t offset;
    size_t size;
    x86_insn id;
    cs_x86 detail;

    size_t end() const { return offset + size; }
};

std::optional<Instruction> decode(Bytes code, size_t offset);

// Decodes from `start`, and says whether an instruction begins at `target`. Nothing, if the code makes no sense.
std::optional<bool> leads_to(Bytes code, size_t start, size_t target);

// False if every way of reading the `context` bytes before `target` steps over it.
bool may_be_boundary(Bytes code, size_t target, size_t context);

// The instructions before `target`, last first, as far back as all ways of reading the `context` bytes before it agree.
// One of any 15 adjacent offsets is a true boundary, so if these bytes are code, so is the answer.
std::vector<size_t> boundaries_before(Bytes code, size_t target, size_t context);
std::vector<Instruction> decode_backwards(Bytes code, size_t target, size_t context);

}  // namespace mvee::supervisor
