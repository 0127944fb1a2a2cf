// Capstone is the oracle, on all the code of the C and C++ libraries.
#include "monitor/x86_64/supervisor/instruction_length.h"

#include <gtest/gtest.h>

#include "monitor/base/files.h"
#include "monitor/x86_64/supervisor/code_file.h"
#include "monitor/x86_64/supervisor/decoder.h"

namespace mvee::supervisor {
namespace {

class RealCode : public testing::TestWithParam<const char*> {};

TEST_P(RealCode, HasTheLengthsThatCapstoneFinds) {
    const std::string contents = read_file(GetParam());
    const CodeFile file(std::as_bytes(std::span(contents)));
    size_t compared = 0;
    for (const auto [start, end] : file.code()) {
        for (size_t offset = start, length = 0; offset < end; offset += length) {
            length = instruction_length(file.bytes(), offset);
            ASSERT_NE(length, 0) << offset;
            // Capstone 4 does not know all of AVX-512.
            if (const auto instruction = decode(file.bytes(), offset); instruction && contents[offset] != 0x62) {
                ASSERT_EQ(length, instruction->size) << offset;
                ++compared;
            }
        }
    }
    EXPECT_GT(compared, 10'000);
}

INSTANTIATE_TEST_SUITE_P(Files, RealCode,
                         testing::Values("/lib/x86_64-linux-gnu/libstdc++.so.6", "/lib/x86_64-linux-gnu/libc.so.6"));

}  // namespace
}  // namespace mvee::supervisor
