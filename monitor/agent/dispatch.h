// Sends each of the program's calls to the code that knows it. Most need only their row in the table.
#pragma once

#include "monitor/x86_64/agent/registers.h"

namespace mvee::agent {

// Undoes the variant's permutation of call numbers, if it has one.
uint64_t standard_number(uint64_t number);

void perform_call(Registers& registers);

// The last step before any return to the program.
void prepare_return();

}  // namespace mvee::agent
