// The signals that a variant really gets: calls that are not patched, faults, steps and the executor's kick.
#pragma once

namespace mvee::agent::traps {

void install_handlers();

// Makes every system call from outside the agent trap. A child of fork must do so again.
void intercept_calls();

}  // namespace mvee::agent::traps
