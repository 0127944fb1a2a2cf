#include "monitor/x86_64/supervisor/patch_plan.h"

#include <algorithm>
#include <cstring>

#include "monitor/x86_64/processor.h"
#include "monitor/x86_64/supervisor/decoder.h"

namespace mvee::supervisor {
namespace {

constexpr size_t kJumpLength = 5;
constexpr size_t kMaxMoved = 7;

bool is_movable(x86_insn id) {
    constexpr std::array kMovable{X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD,
                                  X86_INS_LEA, X86_INS_XOR,    X86_INS_OR,    X86_INS_AND,   X86_INS_ADD,
                                  X86_INS_SUB, X86_INS_CMP,    X86_INS_TEST,  X86_INS_NOP,   X86_INS_CDQE};
    return std::ranges::find(kMovable, id) != kMovable.end();
}

// The condition of a conditional jump, which is the low half of its opcode.
std::optional<uint8_t> condition_of(Bytes bytes) {
    const auto first = static_cast<uint8_t>(bytes[0]);
    if (bytes.size() == 2 && (first & 0xf0) == 0x70) return first & 0x0f;
    const auto second = static_cast<uint8_t>(bytes.size() == 6 && first == 0x0f ? bytes[1] : std::byte{});
    return (second & 0xf0) == 0x80 ? std::optional<uint8_t>(second & 0x0f) : std::nullopt;
}

class Assembler {
public:
    explicit Assembler(Bytes code) : code_(code) {}

    bool move(const Instruction& instruction) {
        const Bytes bytes = code_.subspan(instruction.offset, instruction.size);
        const std::span operands(instruction.detail.operands, instruction.detail.op_count);
        if (const auto condition = condition_of(bytes)) {
            emit({0x0f, static_cast<uint8_t>(0x80 | *condition), 0, 0, 0, 0});
            refer(patch_.code_size - sizeof(int32_t), operands[0].imm);
            return true;
        }
        if (!is_movable(instruction.id)) return false;
        const size_t start = patch_.code_size;
        for (const std::byte byte : bytes) emit({static_cast<uint8_t>(byte)});
        for (const cs_x86_op& operand : operands) {
            if (operand.type != X86_OP_MEM || operand.mem.base != X86_REG_RIP) continue;
            if (instruction.detail.encoding.modrm_offset == 0) return false;
            refer(start + instruction.detail.encoding.modrm_offset + 1, instruction.end() + operand.mem.disp);
        }
        return true;
    }

    Patch finish(size_t distance) {
        emit({0x48, 0x8d, 0x0d, 0, 0, 0, 0});  // lea return(%rip), %rcx
        refer(patch_.code_size - sizeof(int32_t), kPatchContext + kSyscallLength);
        emit({0xff, 0x25, 0, 0, 0, 0});  // jmp *0(%rip), through the address that the agent appends
        patch_.distance = distance;
        std::memcpy(patch_.original.data(), &code_[kPatchContext - distance], distance);
        return patch_;
    }

private:
    void emit(std::initializer_list<uint8_t> bytes) {
        for (const uint8_t byte : bytes) patch_.code.at(patch_.code_size++) = byte;
    }
    void refer(size_t position, int64_t target) {
        patch_.displacements.at(patch_.displacement_count++) = {static_cast<uint8_t>(position), patch_.code_size,
                                                                target - static_cast<int64_t>(kPatchContext)};
    }

    Bytes code_;
    Patch patch_{};
};

}  // namespace

Patch plan_patch(Bytes code) {
    const auto call = decode(code, kPatchContext);
    if (!call || call->id != X86_INS_SYSCALL) return {};
    const std::vector<Instruction> before = decode_backwards(code, kPatchContext, kPatchContext);
    const auto replaced =
        std::ranges::find_if(before, [](const Instruction& other) { return other.size >= kJumpLength; });
    if (replaced == before.end() || static_cast<size_t>(replaced - before.begin()) >= kMaxMoved ||
        kPatchContext - replaced->offset > Patch::kMaxDistance) {
        return {};
    }
    Assembler assembler(code);
    for (auto instruction = std::make_reverse_iterator(replaced + 1); instruction != before.rend(); ++instruction) {
        if (!assembler.move(*instruction)) return {};
    }
    return assembler.finish(kPatchContext - replaced->offset);
}

}  // namespace mvee::supervisor
