#include "monitor/x86_64/supervisor/decoder.h"

#include <algorithm>
#include <map>

#include "monitor/base/failure.h"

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
    while (start < target) {
        const auto instruction = decode(code, start);
        if (!instruction) return std::nullopt;
        start = instruction->end();
    }
    return start == target;
}

std::vector<Instruction> decode_backwards(Bytes code, size_t target, size_t context) {
    const size_t first = target - std::min(target, context);
    // Readings soon fall into step, so each offset is decoded once.
    std::map<size_t, std::optional<Instruction>> decoded;
    std::optional<std::vector<size_t>> agreed;
    for (size_t start = first; start < std::min(first + kLongestInstruction, target); ++start) {
        std::vector<size_t> offsets;
        size_t offset = start;
        while (offset < target) {
            const auto [entry, is_new] = decoded.try_emplace(offset);
            std::optional<Instruction>& instruction = entry->second;
            if (is_new) instruction = decode(code, offset);
            if (!instruction) break;
            offsets.push_back(std::exchange(offset, instruction->end()));
        }
        if (offset != target) continue;
        std::ranges::reverse(offsets);
        if (agreed) offsets.erase(std::ranges::mismatch(offsets, *agreed).in1, offsets.end());
        agreed = std::move(offsets);
    }
    std::vector<Instruction> instructions;
    for (const size_t offset : agreed.value_or(std::vector<size_t>{})) {
        if (const std::optional<Instruction>& instruction = decoded[offset]) instructions.push_back(*instruction);
    }
    return instructions;
}

}  // namespace mvee::supervisor
