// The input is what two variants write, in turns. It goes as far as a request does before the kernel or the report.
#include <fuzzer/FuzzedDataProvider.h>

#include "monitor/executor/call.h"
#include "monitor/protocol/offers.h"
#include "monitor/report/findings.h"

using namespace mvee;

namespace {

void report_on(const Alarm& alarm) {
    report::put_in_words(report::interpret(alarm, std::vector<report::Backtrace>(2), true));
}

void use(const syscalls::RequestView& request) {
    static executor::Scratch scratch;
    static Offers offers;
    offers.add({1, 100, 5000, true, false, 0, 0});
    offers.claim(request.header, 0);
    const executor::Call call(request, scratch, request.has(kQuiet));
    for (size_t index = 0; index < kMaxArguments; ++index) {
        if (request.row->arguments[index].is_output()) std::ranges::fill(call.buffer(index), std::byte{1});
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    FuzzedDataProvider input(data, size);
    std::vector<Descriptor> files;
    const executor::Channel channel(2, files);
    executor::Comparator comparator(channel);
    while (input.remaining_bytes() > 0) {
        RequestRing& ring = channel.ring(input.ConsumeBool() ? 1 : 0);
        for (const std::byte byte : input.ConsumeBytes<std::byte>(input.ConsumeIntegral<uint8_t>())) {
            ring.bytes[ring.written++ % kRingCapacity] = byte;
        }
        if (input.ConsumeIntegral<uint8_t>() == 1) ring.written += input.ConsumeIntegral<int32_t>();
        if (!comparator.poll()) {
            report_on(comparator.describe_misbehaviour());
            return 0;
        }
        while (comparator.has_request() && comparator.laggards(executor::Comparator::kWindow) == 0) {
            const auto request = syscalls::view_request(comparator.take_request());
            if (!request) {
                report_on(comparator.describe_last_as_malformed());
                return 0;
            }
            use(*request);
        }
    }
    return 0;
}
