#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "monitor/base/descriptor.h"

namespace mvee {

// The name under which procfs shows one of this process's descriptors.
std::string link_to(int fd);

// Where a symbolic link leads. Empty if that cannot be read.
std::string read_link(const std::string& link);

ino_t inode_of(int fd);

// The whole contents. Empty if they cannot be read.
std::string read_file(const std::string& path);

// A file that exists only in memory, to be read from its start.
Descriptor make_memory_file(std::string_view contents);

// A path in the tree into which mvee was built or installed, such as "lib/mvee/mvee-agent".
std::filesystem::path installed(std::string_view path);

}  // namespace mvee
