#include "monitor/agent/pauses.h"

#include <algorithm>
#include <ctime>

#include "monitor/agent/call.h"
#include "monitor/agent/channel.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/agent/signals.h"
#include "monitor/x86_64/agent/instructions.h"

namespace mvee::agent::pauses {
namespace {

// All times are the variant's CPU time without a call, so a busy machine does not shorten them.
constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSignalGrace = 10 * kMillisecond;
constexpr int64_t kTimeToNoticeSignal = kMillisecond / 3;
// A small loop may be waiting for another thread. Larger code most likely comes to a call, and takes locks on its way.
constexpr int64_t kSmallLoopGrace = 50 * kMillisecond;
constexpr int64_t kComputingGrace = 5000 * kMillisecond;
constexpr size_t kInstructionsInSmallLoop = 64;

constexpr int kStepsToSeeSpin = 48;
constexpr int kStepsToSeeSynchronising = 400;

// The instructions on which the thread has been seen since some time.
struct Loop {
    int64_t start;
    size_t size;
    std::array<uint64_t, kInstructionsInSmallLoop> instructions;

    // Returns false if it is no small loop.
    bool add(uint64_t instruction) {
        if (std::count(instructions.begin(), instructions.begin() + size, instruction) != 0) return true;
        if (size == instructions.size()) return false;
        instructions[size++] = instruction;
        return true;
    }
};

// The stretch between two calls in which the variant is.
struct Gap {
    uint64_t position = UINT64_MAX;
    int64_t start;
    int64_t signal_grace;
    Loop loop;
};
constinit Gap gap{};

// The stack pointer at which the handler of the last forced signal will return.
uint64_t forced_handler_return;

// What must repeat for a loop to be a spin. Unoptimised code keeps its counters near the stack pointer.
struct State {
    Registers registers;
    std::array<uint64_t, 32> stack;

    bool operator==(const State&) const = default;
};

struct Probe {
    int steps_left;
    bool accepts_loop;
    PauseRequest request;
    State first;
};
constinit Probe probe{};

int64_t cpu_time() { return read_nanoseconds(CLOCK_THREAD_CPUTIME_ID); }

State state_of(const Registers& registers) {
    State state{registers, {}};
    state.registers.flags = 0;
    guarded_copy(state.stack.data(), reinterpret_cast<void*>(registers.stack_pointer - sizeof state.stack / 2),
                 sizeof state.stack);
    return state;
}

void pause(PauseRequest request) {
    if (!channel.stand_still(request)) return;
    Call::await_reply();
    gap.position = UINT64_MAX;
    if (!signals::are_due()) return;
    signals::deliver_due();
    forced_handler_return = threads::current->registers.stack_pointer + sizeof(uint64_t);
}

void step(Registers& registers) {
    const InstructionKind kind = classify_instruction(registers.instruction_pointer);
    if (kind == InstructionKind::Atomic) probe.accepts_loop = false;
    if (!gap.loop.add(registers.instruction_pointer)) {
        gap.loop = {cpu_time(), 0, {}};
        probe.accepts_loop = false;
    }
    if (kind == InstructionKind::RevealsStepping) probe.steps_left = 0;
    registers.set_stepping(probe_is_under_way());
}

}  // namespace

void consider(Registers& registers) {
    const PauseRequest request = channel.pause_request();
    if (request.reason() == PauseReason::None) return;
    const int64_t now = cpu_time();
    if (gap.position != channel.position()) gap = {channel.position(), now, kSignalGrace, {now, 0, {}}};
    const int64_t elapsed = now - gap.start;

    if (elapsed >= (request.reason() == PauseReason::Signal ? gap.signal_grace : kComputingGrace)) {
        pause(request);
        return;
    }
    // Where a spin is stopped makes no difference.
    const bool accepts_loop = now - gap.loop.start >= kSmallLoopGrace;
    probe = {.steps_left = accepts_loop ? kStepsToSeeSynchronising : kStepsToSeeSpin,
             .accepts_loop = accepts_loop,
             .request = request,
             .first = state_of(registers)};
    step(registers);
}

bool probe_is_under_way() { return probe.steps_left > 0; }

void continue_probe(Registers& registers) {
    const bool spins = registers.instruction_pointer == probe.first.registers.instruction_pointer &&
                       state_of(registers) == probe.first;
    const bool only_loops = --probe.steps_left == 0 && probe.accepts_loop;
    if (spins || only_loops) {
        probe.steps_left = 0;
        registers.set_stepping(false);
        pause(probe.request);
    } else {
        step(registers);
    }
}

void abandon_probe(Registers& registers) {
    if (!probe_is_under_way()) return;
    probe.steps_left = 0;
    registers.set_stepping(false);
}

// The thread is back in a computation that has already outlasted the grace. It only needs time to act on the signal.
void note_return_from_handler(uint64_t stack_pointer) {
    if (stack_pointer != forced_handler_return) return;
    forced_handler_return = 0;
    const int64_t now = cpu_time();
    gap = {channel.position(), now, kTimeToNoticeSignal, {now, 0, {}}};
}

}  // namespace mvee::agent::pauses
