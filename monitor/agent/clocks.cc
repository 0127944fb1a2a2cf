#include "monitor/agent/clocks.h"

#include <sys/time.h>

#include <cerrno>

#include "monitor/agent/channel.h"
#include "monitor/agent/process.h"
#include "monitor/agent/program_memory.h"
#include "monitor/protocol/clock_reading.h"

namespace mvee::agent {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

timespec read_clock(int clock) {
    RequestHeader request{sizeof request, syscalls::kClockReading, kNoReply, {to_word(clock)}};
    size_t written = 0;
    Event reading{EventType::Clock};
    if (process.clock_role == ClockRole::Reads) {
        timespec now{};
        raw_syscall(SYS_clock_gettime, clock, &now);
        reading.value = now.tv_sec * kSecond + now.tv_nsec;
        reading.detail = channel.executor_has_news();
    } else {
        written = kClockQuestionSize;
        channel.write(&request, written);
        channel.read(&reading, sizeof reading);
    }
    request.arguments[1] = reading.value;
    request.arguments[2] = reading.detail;
    channel.write(reinterpret_cast<const std::byte*>(&request) + written, sizeof request - written);
    channel.alert_executor();
    note_unanswered(reading.detail != 0 ? kCheckpointDistance : 1);
    return {reading.value / kSecond, reading.value % kSecond};
}

}  // namespace

long read_time(uint64_t number, const Arguments& arguments) {
    const bool is_common = number == SYS_clock_gettime ? is_read_by_variant(static_cast<int>(arguments[0]))
                                                       : number == SYS_time || (arguments[0] != 0 && arguments[1] == 0);
    if (!is_common || process.clock_role == ClockRole::Asks) return Call(number, arguments).ask();
    if (number == SYS_clock_gettime)
        return store(arguments[1], read_clock(static_cast<int>(arguments[0]))) ? 0 : -EFAULT;

    const timespec now = read_clock(number == SYS_time ? CLOCK_REALTIME_COARSE : CLOCK_REALTIME);
    if (number == SYS_time) return arguments[0] == 0 || store(arguments[0], now.tv_sec) ? now.tv_sec : -EFAULT;
    return store(arguments[0], timeval{now.tv_sec, now.tv_nsec / 1000}) ? 0 : -EFAULT;
}

}  // namespace mvee::agent
