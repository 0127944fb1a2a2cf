// Random streams, written at random speeds.
#include "monitor/executor/comparator.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

namespace mvee::executor {
namespace {

constexpr size_t kVariants = 3;

class Streams : public testing::TestWithParam<unsigned> {
protected:
    Streams() {
        for (int count = 0; count < 300; ++count) {
            const uint32_t size = sizeof(RequestHeader) + 8 * (random() % (random() % 50 == 0 ? 80'000 : 40));
            const size_t start = stream.size();
            stream.resize(start + size, std::byte(random()));
            std::memcpy(&stream[start], &size, sizeof size);
        }
    }

    void write_some(size_t variant, std::optional<size_t> flipped) {
        RequestRing& ring = channel.ring(variant);
        const uint64_t end =
            std::min({stream.size(), ring.released + kRingCapacity, ring.written + random() % 100'000});
        for (uint64_t position = ring.written; position < end; ++position) {
            ring.bytes[position % kRingCapacity] = stream[position] ^ std::byte(position == flipped ? 1 : 0);
        }
        ring.written = end;
    }

    // Returns how much of the stream has been agreed on when it ends or a variant is caught.
    uint64_t play(std::optional<size_t> flipped) {
        while (comparator.agreed() < stream.size()) {
            const size_t variant = random() % kVariants;
            write_some(variant, variant == 1 ? flipped : std::nullopt);
            if (!comparator.poll()) break;
            while (comparator.has_request() && comparator.laggards(Comparator::kWindow) == 0) {
                const uint64_t start = comparator.taken();
                const Bytes request = comparator.take_request();
                if (request.empty()) return comparator.agreed();
                EXPECT_TRUE(flipped || std::memcmp(request.data(), &stream[start], request.size()) == 0);
            }
        }
        return comparator.agreed();
    }

    std::mt19937_64 random{GetParam()};
    std::vector<std::byte> stream;
    std::vector<Descriptor> files;
    Channel channel{kVariants, files};
    Comparator comparator{channel};
};

TEST_P(Streams, EqualOnesArriveWhole) { EXPECT_EQ(play(std::nullopt), stream.size()); }

TEST_P(Streams, OneFlippedBitIsNeverAgreedOn) {
    const size_t flipped = random() % stream.size();
    EXPECT_LE(play(flipped), flipped);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Streams, testing::Range(0U, 25U));

}  // namespace
}  // namespace mvee::executor
