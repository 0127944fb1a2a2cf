// The Redis commands for strings, counters and expiry.
#ifndef MVEE_KV_COMMANDS_H
#define MVEE_KV_COMMANDS_H

#include "../mvee_service.h"

void kv_execute(const struct mvee_request* request);
bool kv_read(const struct mvee_request* request);

#endif
