// The commands that look at things. Each returns its exit status.
#pragma once

namespace mvee::tools {

enum class StatusFormat { Table, Json, Prometheus };

int print_status(StatusFormat format);
int examine_host();
int list_calls();

}  // namespace mvee::tools
