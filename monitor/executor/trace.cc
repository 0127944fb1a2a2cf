#include "monitor/executor/trace.h"

#include <cstring>

#include "monitor/executor/supervisor_link.h"

namespace mvee::executor {

using namespace syscalls;

RequestExcerpt excerpt_of(const RequestView& request) {
    RequestExcerpt excerpt{request.header, {}, 0};
    for (size_t index = 0; index < kMaxArguments; ++index) {
        const size_t offset = offset_of_input(*request.row, request.header, index) - sizeof(RequestHeader);
        if (request.inputs[index].empty() || offset >= excerpt.buffers.size()) continue;
        std::memcpy(&excerpt.buffers[offset], request.inputs[index].data(),
                    std::min(request.inputs[index].size(), excerpt.buffers.size() - offset));
    }
    return excerpt;
}

void trace(pid_t thread, const RequestExcerpt& request, std::optional<long> result) {
    // The agent's other requests are not calls of the program.
    const uint16_t number = request.header.number;
    if (number >= kStart && number != kRefused && number != kFutexWait && number != kFutexWake) return;
    supervisor::ask(TraceOrder{thread, result.has_value(), result.value_or(0), request});
}

}  // namespace mvee::executor
