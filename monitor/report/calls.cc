#include "monitor/report/calls.h"

#include <fmt/format.h>
#include <seccomp.h>

#include <cstring>
#include <memory>
#include <vector>

#include "monitor/report/text.h"
#include "monitor/syscalls/request_view.h"

namespace mvee::report {
namespace {

using namespace syscalls;

std::string describe_buffer(const Row& row, const RequestExcerpt& request, size_t index) {
    const uint64_t value = request.header.arguments[index];
    if (value == kNullBuffer) return "NULL";
    if (value == kWildBuffer) return "<bad address>";
    const uint64_t size = accessible_size_of(value);
    const size_t offset = offset_of_input(row, request.header, index) - sizeof(RequestHeader);
    if (row.arguments[index].kind != Kind::String || offset >= request.buffers.size())
        return fmt::format("<{} bytes>", size);
    const std::string_view text = std::string_view(request.buffers.data(), request.buffers.size()).substr(offset, size);
    return fmt::format("\"{}\"{}", escape(text.substr(0, text.find('\0'))), text.size() < size ? "..." : "");
}

std::string describe_number(Kind kind, uint64_t value) {
    const int64_t number = kind == Kind::Long ? static_cast<int64_t>(value) : static_cast<int32_t>(value);
    if (kind == Kind::OpenMode) return fmt::format("{:#o}", value);
    return number > INT32_MAX ? fmt::format("{:#x}", value) : std::to_string(number);
}

}  // namespace

std::string name_of_call(uint64_t number) {
    if ((number & kLegacyGate) != 0) return fmt::format("32-bit call {}", static_cast<uint32_t>(number));
    if (const auto rows = rows_of(number); rows.size() == 1) return rows.front().name.c_str();
    const std::unique_ptr<char, void (*)(void*)> name(
        seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, static_cast<int>(number)), std::free);
    return name ? name.get() : fmt::format("call {}", number);
}

std::string name_of_request(const RequestHeader& header) {
    if (header.number == kRefused || header.number == kInvalid) return name_of_call(header.arguments[0]);
    const Row* row = find_row(header.number, header.arguments);
    return row != nullptr ? row->name.c_str() : name_of_call(header.number);
}

std::string describe_request(const RequestExcerpt& request) {
    const RequestHeader& header = request.header;
    const std::string name = name_of_request(header);
    if (header.number == kFault) {
        const char* signal = sigabbrev_np(static_cast<int>(header.arguments[0]));
        return fmt::format("crashed with SIG{}", signal != nullptr ? signal : "?");
    }
    const Row* row = find_row(header.number, header.arguments);
    if (row == nullptr || header.number == kRefused || header.number == kInvalid) return name + "(...)";

    std::vector<std::string> arguments;
    for (size_t index = 0; index < kMaxArguments; ++index) {
        const Argument& argument = row->arguments[index];
        if (argument.kind == Kind::Unused) continue;
        arguments.push_back(argument.is_buffer() ? describe_buffer(*row, request, index)
                                                 : describe_number(argument.kind, header.arguments[index]));
    }
    return fmt::format("{}({})", name, fmt::join(arguments, ", "));
}

}  // namespace mvee::report
