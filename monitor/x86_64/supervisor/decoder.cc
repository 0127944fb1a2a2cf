#include "monitor/x86_64/supervisor/decoder.h"

#include <algorithm>

#include "monitor/base/failure.h"
#include "monitor/x86_64/supervisor/instruction_length.h"

namespace mvee::supervisor {
namespace {

constexpr size_t kLongestInstruction = 15;

struct Engine {
    csh handle = 0;
    cs_insn* instruction = nullptr;

    Engine() {
        if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK) throw Failure("cannot start the disassembler");
        cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
        instruction = cs_malloc(handle);
    }
};

}  // namespace

std::optional<Instruction> decode(Bytes code, size_t offset) {
    static const Engine engine;
    if (offset >= code.size()) return std::nullopt;
    const auto* bytes = reinterpret_cast<const uint8_t*>(code.data() + offset);
    size_t size = code.size() - offset;
    uint64_t address = offset;
    if (!cs_disasm_iter(engine.handle, &bytes, &size, &address, engine.instruction)) return std::nullopt;
    const cs_insn& found = *engine.instruction;
    return Instruction{offset, found.size, static_cast<x86_insn>(found.id), found.detail->x86};
}

std::optional<bool> leads_to(Bytes code, size_t start, size_t target) {
    for (size_t length = 0; start < target; start += length) {
        length = instruction_length(code, start);
        if (length == 0) return std::nullopt;
    }
    return start == target;
}

bool may_be_boundary(Bytes code, size_t target, size_t context) {
    const size_t first = target - std::min(target, context);
    for (size_t start = first; start <= std::min(first + kLongestInstruction - 1, target); ++start) {
        if (leads_to(code, start, target).value_or(true)) return true;
    }
    return false;
}

std::vector<size_t> boundaries_before(Bytes code, size_t target, size_t context) {
    const size_t first = target - std::min(target, context);
    std::optional<std::vector<size_t>> agreed;
    for (size_t start = first; start < std::min(first + kLongestInstruction, target); ++start) {
        std::vector<size_t> offsets;
        size_t offset = start;
        for (size_t length = 1; offset < target && length != 0; offset += length) {
            offsets.push_back(offset);
            length = instruction_length(code, offset);
        }
        if (offset != target) continue;
        std::ranges::reverse(offsets);
        if (agreed) offsets.erase(std::ranges::mismatch(offsets, *agreed).in1, offsets.end());
        agreed = std::move(offsets);
    }
    return agreed.value_or(std::vector<size_t>{});
}

std::vector<Instruction> decode_backwards(Bytes code, size_t target, size_t context) {
    std::vector<Instruction> instructions;
    for (const size_t offset : boundaries_before(code, target, context)) {
        const auto instruction = decode(code, offset);
        if (!instruction) break;
        instructions.push_back(*instruction);
    }
    return instructions;
}

}  // namespace mvee::supervisor
