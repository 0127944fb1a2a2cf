#include "monitor/x86_64/agent/signal_frame.h"

#include <cstring>

#include "monitor/agent/program_memory.h"

namespace mvee::agent {
namespace {

constexpr uint64_t kRedZone = 128;
constexpr uint32_t kDefaultSseControl = 0x1f80;
constexpr uint64_t kUserSegments = 0x002b'0000'0000'0033;

// The kernel's ucontext.
struct Context {
    uint64_t flags;
    uint64_t link;
    stack_t signal_stack;
    Registers registers;
    uint64_t segments, error_code, trap_number, old_mask, fault_address;
    uint64_t vectors_address;
    std::array<uint64_t, 8> reserved;
    SignalSet mask;
};

struct Frame {
    uint64_t return_address;
    Context context;
    siginfo_t info;
};
static_assert(sizeof(Frame) + sizeof(VectorState) + kRedZone + 128 <= kSignalFrameSize);

uint64_t enabled_components() {
    uint32_t low = 0;
    asm("xgetbv" : "=a"(low) : "c"(0) : "rdx");
    return low & VectorState::kComponents;
}

// A handler can change the saved state, and xrstor faults on what it does not like.
void restore_checked(VectorState& state) {
    state.sse_control &= 0xffff;
    state.components_in_use &= enabled_components();
    state.reserved = {};
    state.restore();
}

}  // namespace

bool enter_handler(Thread& thread, const SignalAction& action, const SavedContext& context, uint64_t other_stack_top) {
    Registers& registers = thread.registers;
    const uint64_t top = other_stack_top != 0 ? other_stack_top : registers.stack_pointer - kRedZone;
    const uint64_t vectors_address = align_down(top - sizeof(VectorState), alignof(VectorState));
    const uint64_t frame_address = align_down(vectors_address - sizeof(Frame), 16) - sizeof(uint64_t);
    if (other_stack_top != 0 && frame_address < to_word(context.signal_stack.ss_sp)) return false;

    Frame frame{.return_address = action.restorer, .context = {}, .info = context.info};
    frame.context.signal_stack = context.signal_stack;
    frame.context.registers = registers;
    frame.context.segments = kUserSegments;
    frame.context.vectors_address = vectors_address;
    frame.context.mask = frame.context.old_mask = context.mask;
    if (context.info.si_signo == SIGSEGV) frame.context.fault_address = to_word(context.info.si_addr);
    thread.vectors.save();
    if (!store(vectors_address, thread.vectors) || !store(frame_address, frame)) return false;

    thread.vectors.components_in_use = 0;
    thread.vectors.sse_control = kDefaultSseControl;
    thread.vectors.restore();
    registers.rdi = context.info.si_signo;
    registers.rsi = frame_address + offsetof(Frame, info);
    registers.rdx = frame_address + offsetof(Frame, context);
    registers.rax = 0;
    registers.stack_pointer = frame_address;
    registers.instruction_pointer = action.handler;
    registers.flags &= ~(Registers::kDirectionFlag | Registers::kStepFlag);
    return true;
}

bool leave_handler(Thread& thread, SavedContext& context) {
    constexpr uint64_t kProgramFlags = Registers::kArithmeticFlags | Registers::kDirectionFlag | Registers::kStepFlag;
    const auto saved = load<Context>(thread.registers.stack_pointer);
    if (!saved) return false;
    if (saved->vectors_address != 0) {
        if (!load_bytes(&thread.vectors, saved->vectors_address, sizeof thread.vectors)) return false;
        restore_checked(thread.vectors);
    }
    const uint64_t flags = (thread.registers.flags & ~kProgramFlags) | (saved->registers.flags & kProgramFlags);
    thread.registers = saved->registers;
    thread.registers.flags = flags;
    context.mask = saved->mask;
    context.signal_stack = saved->signal_stack;
    return true;
}

}  // namespace mvee::agent
