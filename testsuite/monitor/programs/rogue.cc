// Built twice. The build with ROGUE=1 misbehaves in the way that its argument names; the other makes the same calls up
// to there. Standard input gives the addresses of the rogue's ring, its log, and a syscall instruction in its agent.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <ctime>
#include <string_view>

#include "monitor/protocol/channel.h"
#include "monitor/syscalls/row.h"
#include "monitor/x86_64/processor.h"

namespace {

using namespace mvee;

struct Places {
    RequestRing* ring;
    Log* log;
    void* instruction;
} places;

// Does not come back.
void call_through_agent(long number, uint64_t first, uint64_t second, uint64_t third) {
    asm volatile("xor %%r10d, %%r10d; jmp *%4"
                 :
                 : "a"(number), "D"(first), "S"(second), "d"(third), "c"(places.instruction)
                 : "r10", "memory");
}

std::byte* forge(const RequestHeader& header, std::string_view data = {}) {
    RequestRing& ring = *places.ring;
    std::byte* const start = &ring.bytes[ring.written % kRingCapacity];
    std::memcpy(start, &header, sizeof header);
    std::memcpy(start + sizeof header, data.data(), data.size());
    ring.written += sizeof header + data.size();
    return start + sizeof header;
}

[[noreturn]] void spin() {
    for (;;) relax_processor();
}

void misbehave(std::string_view how) {
    constexpr uint32_t kHeader = sizeof(RequestHeader);
    if (how == "garbage") {
        for (size_t index = 0; index < kRingCapacity; ++index) places.ring->bytes[index] = std::byte(index * 131 >> 3);
        places.ring->written += kRingCapacity / 2;
    } else if (how == "position") {
        places.ring->written = UINT64_MAX / 2;
    } else if (how == "huge_request") {
        forge({UINT32_MAX - 7, SYS_write, 0, {}}, {});
    } else if (how == "changing_request") {
        volatile auto* data = forge({kHeader + 8, SYS_write, 0, {STDOUT_FILENO, 9, 8}}, "harmless");
        for (;; data[0] = std::byte{'h'}) data[0] = std::byte{'X'};
    } else if (how == "unoffered_send") {
        forge({kHeader + 8, SYS_write, kNoReply, {STDOUT_FILENO, 9, 8}}, "harmless");
    } else if (how == "past_clock" || how == "future_clock") {
        forge({kHeader, syscalls::kClockReading, kNoReply, {CLOCK_REALTIME, how == "past_clock" ? 1 : UINT64_MAX / 4}});
    } else if (how == "agent_call") {
        call_through_agent(SYS_mkdir, to_word("escaped"), 0700, 0);
    } else if (how == "agent_x32") {
        call_through_agent(SYS_mkdir | 0x4000'0000, to_word("escaped"), 0700, 0);
    } else if (how == "agent_fork") {
        call_through_agent(SYS_clone, 0, 0, 0);
    } else if (how == "x32") {
        raw_syscall(SYS_mkdir | 0x4000'0000, "escaped", 0700);
    } else if (how == "log") {
        places.log->written = 0;
    } else if (how == "sleep") {
        static uint32_t word;
        call_through_agent(SYS_futex, to_word(&word), 0, 0);
    }
    spin();
}

}  // namespace

int main(int, char** arguments) {
    const std::string_view how = arguments[1];
    if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &places, sizeof places) != sizeof places)
        return 1;
    if (ROGUE != 0) misbehave(how);
    if (how.ends_with("clock")) time(nullptr);
    return write(STDOUT_FILENO, "harmless", 8) == 8 ? 0 : 1;
}
