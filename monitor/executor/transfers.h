#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

// Reads and writes of every kind. Puts the flat form in which they travel back into Linux's.
long transfer(Twin& twin, Call& call);

}  // namespace mvee::executor
