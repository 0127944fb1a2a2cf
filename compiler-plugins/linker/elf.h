// What the toolchain asks of 64-bit ELF files in memory. The functions fail on a malformed file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mvee::toolchain::elf {

enum class Kind { kNotElf, kOtherMachine, kObject, kFixedExecutable, kMovableExecutable, kSharedLibrary, kOther };

Kind kind_of(std::string_view file);
bool has_section(std::string_view file, std::string_view name);
bool has_note(std::string_view file, uint32_t type);
bool defines(std::string_view object, std::string_view symbol);
std::vector<std::string> needed_libraries(std::string_view file);
// How many pages the dynamic linker will make read-only.
uint64_t relro_pages(std::string_view file);
// How many bytes the thread-local variables take in each thread.
uint64_t thread_local_size(std::string_view file);

struct DynamicString {
    std::string text;
    uint64_t offset;  // In the file.
};
// The folders in which a program looks for libraries.
std::optional<DynamicString> search_path(std::string_view file);

// Makes `image` map the `size` bytes at its file offset `offset`, and use them as its search path. The mapping takes
// the place of the segment that holds the section `spare_note`.
void redirect_search_path(std::string& image, std::string_view spare_note, uint64_t offset, uint64_t size);

// These two edit a linker's input, whose sections may lie anywhere in the file.
std::string with_section(std::string object, std::string_view name, std::string_view contents);
std::string with_soname(std::string library, std::string_view soname);

// Zeroes what a link without debug information does not read, so that it compresses to nothing.
std::string hollowed(std::string file);

}  // namespace mvee::toolchain::elf
