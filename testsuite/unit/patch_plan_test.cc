#include "monitor/x86_64/supervisor/patch_plan.h"

#include <gtest/gtest.h>

namespace mvee::supervisor {
namespace {

Patch plan_after(std::vector<uint8_t> code) {
    constexpr uint8_t kNop = 0x90;
    code.insert(code.begin(), kPatchContext - code.size(), kNop);
    code.insert(code.end(), {0x0f, 0x05});
    return plan_patch(std::as_bytes(std::span(code)));
}

TEST(PatchPlan, ReplacesTheLoadOfTheNumber) { EXPECT_EQ(plan_after({0xb8, 1, 0, 0, 0}).distance, 5); }

TEST(PatchPlan, KeepsTheTargetsOfWhatItMoves) {
    // cmpb $0, 0x100(%rip); je +0x17; xor %eax, %eax
    const Patch patch = plan_after({0x80, 0x3d, 0, 1, 0, 0, 0, 0x74, 0x17, 0x31, 0xc0});
    ASSERT_EQ(patch.displacement_count, 3);
    EXPECT_EQ(patch.displacements[0].target, 0x100 - 4);
    EXPECT_EQ(patch.displacements[1].target, 0x17 - 2);
    EXPECT_EQ(patch.displacements[2].target, 2);
}

TEST(PatchPlan, LeavesACallInPlace) { EXPECT_EQ(plan_after({0xe8, 0, 0, 0, 0, 0x31, 0xc0}).distance, 0); }

TEST(PatchPlan, IsNotFooledByAnImmediate) {
    // movabs $0xb8000000, %rcx, whose last five bytes read as a load of eax.
    EXPECT_EQ(plan_after({0x48, 0xb9, 0, 0, 0, 0xb8, 0, 0, 0, 0}).distance, 10);
}

}  // namespace
}  // namespace mvee::supervisor
