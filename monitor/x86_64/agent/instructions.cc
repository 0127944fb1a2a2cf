#include "monitor/x86_64/agent/instructions.h"

#include <algorithm>

#include "monitor/agent/program_memory.h"

namespace mvee::agent {
namespace {

struct Head {
    bool is_locked = false;
    bool repeats = false;
    uint8_t operand_size = 4;
    uint8_t opcode = 0;
    uint8_t operands = 0;
    uint8_t length = 0;  // Up to and with the opcode.
};

Head decode_head(uint64_t address) {
    std::array<uint8_t, 8> bytes{};
    guarded_copy(bytes.data(), reinterpret_cast<const void*>(address), bytes.size());
    Head head;
    for (; head.length + 1U < bytes.size(); ++head.length) {
        const uint8_t byte = bytes[head.length];
        if (byte == 0xf0) {
            head.is_locked = true;
        } else if (byte == 0xf3) {
            head.repeats = true;
        } else if (byte == 0x66) {
            head.operand_size = 2;
        } else if ((byte & 0xf0) == 0x40) {
            if ((byte & 8) != 0) head.operand_size = 8;
        } else {
            head.opcode = byte;
            head.operands = bytes[++head.length];
            break;
        }
    }
    return head;
}

}  // namespace

InstructionKind classify_instruction(uint64_t address) {
    constexpr uint8_t kPushFlags = 0x9c, kExchange = 0x86, kFirstRegisterForm = 0xc0;
    const Head head = decode_head(address);
    if (head.opcode == kPushFlags) return InstructionKind::RevealsStepping;
    const bool exchanges_memory = (head.opcode & ~1) == kExchange && head.operands < kFirstRegisterForm;
    return head.is_locked || exchanges_memory ? InstructionKind::Atomic : InstructionKind::Ordinary;
}

bool emulate_string_instruction(Registers& registers) {
    constexpr uint8_t kMove = 0xa4, kStore = 0xaa;
    const Head head = decode_head(registers.instruction_pointer);
    const bool moves = (head.opcode & ~1) == kMove;
    if ((!moves && (head.opcode & ~1) != kStore) || (registers.flags & Registers::kDirectionFlag) != 0) return false;

    std::array<uint8_t, 8 * kPageSize> bytes;
    const size_t unit = (head.opcode & 1) == 0 ? 1 : head.operand_size;
    size_t size = head.repeats ? std::min(registers.rcx, bytes.size() / unit) * unit : unit;
    size = accessible_size(registers.rdi, size, Access::Write);
    if (moves) {
        // A copy onto its own continuation repeats what it has just written.
        if (registers.rdi > registers.rsi) size = std::min(size, registers.rdi - registers.rsi);
        size = accessible_size(registers.rsi, size, Access::Read);
        copy_from_program(bytes.data(), registers.rsi, size);
    } else {
        for (size_t index = 0; index < size; ++index) bytes[index] = registers.rax >> 8 * (index % unit);
    }
    size = align_down(size, unit);
    if (size == 0) return false;

    store_bytes(registers.rdi, bytes.data(), size);
    registers.rdi += size;
    if (moves) registers.rsi += size;
    if (head.repeats) registers.rcx -= size / unit;
    if (!head.repeats || registers.rcx == 0) registers.instruction_pointer += head.length;
    return true;
}

}  // namespace mvee::agent
