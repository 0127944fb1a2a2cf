// bind and listen under a keeper, which holds listening sockets from one generation of the program to the next.
#pragma once

#include "monitor/executor/twin.h"

namespace mvee::executor {

long bind_socket(Twin& twin, const Call& call);
long listen_on_socket(Twin& twin, const Call& call);

}  // namespace mvee::executor
