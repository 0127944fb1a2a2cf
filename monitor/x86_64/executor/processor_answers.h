// The one answer that all variants get from instructions that would each give them another.
#pragma once

#include <array>
#include <cstdint>

namespace mvee::executor {

// eax, ebx, ecx and edx, without the core's identity and without features that the monitor cannot follow.
std::array<uint32_t, 4> identify_processor(uint32_t leaf, uint32_t subleaf);

uint64_t read_counter(uint32_t& core);

}  // namespace mvee::executor
