// Reads and writes: flattens vectors and message headers, and cuts long data into pieces.
#pragma once

#include "monitor/agent/call.h"

namespace mvee::agent {

// For a row with the trait kTransfers, apart from sendmsg and recvmsg.
long transfer(const syscalls::Row& row, const Arguments& arguments);

// Linux takes the flags last; the row has them first, so that the data is where other transfers have it.
long send_file(const Arguments& arguments);
long get_random(uint64_t buffer, uint64_t size, uint64_t flags);

long send_message(uint64_t fd, uint64_t header_address, uint64_t flags);
long receive_message(uint64_t fd, uint64_t header_address, uint64_t flags);
long send_messages(const Arguments& arguments);
long receive_messages(const Arguments& arguments);

}  // namespace mvee::agent
