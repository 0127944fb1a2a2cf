#include "monitor/report/findings.h"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/wait.h>

#include <bit>
#include <charconv>
#include <csignal>
#include <cstring>

#include "monitor/protocol/window.h"
#include "monitor/report/calls.h"
#include "monitor/report/text.h"
#include "monitor/syscalls/request_view.h"

namespace mvee::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kFramesForPeople = 8;

bool are_one_address(uint64_t first, uint64_t second) {
    const auto is_address = [](uint64_t value) { return value >= kWindowZoneStart && value < kWindowZoneEnd; };
    return first != second && is_address(first) && is_address(second);
}

enum class AddressForm { None, Binary, Text };

// The address begins at the difference or just before it.
AddressForm address_form(const Alarm& alarm) {
    if (are_one_address(alarm.expected.word_at_difference, alarm.found.word_at_difference) &&
        alarm.offset < sizeof(RequestHeader))
        return AddressForm::Binary;
    const char* const expected = alarm.expected_context.data();
    const char* const found = alarm.found_context.data();
    for (size_t start = 0; start < alarm.context_size && alarm.context_start + start <= alarm.offset; ++start) {
        uint64_t first = 0, second = 0;
        std::memcpy(&first, expected + start, sizeof first);
        std::memcpy(&second, found + start, sizeof second);
        if (are_one_address(first, second) && static_cast<uint32_t>(first) == static_cast<uint32_t>(second))
            return AddressForm::Binary;
        for (const int base : {10, 16}) {
            first = second = 0;
            std::from_chars(expected + start, expected + alarm.context_size, first, base);
            std::from_chars(found + start, found + alarm.context_size, second, base);
            if (are_one_address(first, second)) return AddressForm::Text;
        }
    }
    return AddressForm::None;
}

std::string name_of_peer(const Alarm& alarm) {
    sockaddr_storage address{};
    std::memcpy(&address, alarm.last_peer.data(), sizeof address);
    if (address.ss_family == AF_UNIX) return "a Unix socket";
    std::array<char, NI_MAXHOST> host{}, port{};
    if (getnameinfo(reinterpret_cast<sockaddr*>(&address), sizeof address, host.data(), host.size(), port.data(),
                    port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        return {};
    }
    return address.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                         : fmt::format("{}:{}", host.data(), port.data());
}

std::string describe_death(int status) {
    if (!WIFSIGNALED(status)) return fmt::format("ended by itself, with status {}", WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGSYS) return "made a system call of its own, past the monitor";
    const char* name = sigabbrev_np(WTERMSIG(status));
    return fmt::format("was killed by SIG{}", name != nullptr ? name : "?");
}

std::string describe_suspect(const Alarm& alarm) {
    switch (alarm.cause) {
        case AlarmCause::Divergence: return describe_request(alarm.found);
        case AlarmCause::MalformedRequest: return "wrote a malformed request";
        case AlarmCause::Spinning: return "keeps computing, past the stall limit";
        case AlarmCause::Sleeping: return "sleeps when it should run";
        case AlarmCause::Death: return describe_death(alarm.death_status);
    }
    return {};
}

const char* name_of_cause(const Alarm& alarm) {
    const bool has_crashed =
        alarm.expected.header.number == syscalls::kFault || alarm.found.header.number == syscalls::kFault;
    switch (alarm.cause) {
        case AlarmCause::Divergence: return has_crashed ? "crash" : "divergence";
        case AlarmCause::MalformedRequest: return "malformed request";
        case AlarmCause::Spinning:
        case AlarmCause::Sleeping: return "stall";
        case AlarmCause::Death: return "death";
    }
    return "";
}

void add_difference(Json& findings, const Alarm& alarm, bool shows_contents) {
    const RequestHeader& expected = alarm.expected.header;
    const RequestHeader& found = alarm.found.header;
    if (expected.number != found.number) return;
    // Requests of different sizes differ in their first field, which is no argument.
    const auto first_difference = std::ranges::mismatch(expected.arguments, found.arguments).in1;
    const size_t offset =
        first_difference == expected.arguments.end()
            ? alarm.offset
            : reinterpret_cast<const char*>(first_difference) - reinterpret_cast<const char*>(&expected);
    const auto place = syscalls::place_of(expected, offset);
    if (!place) return;
    findings["argument"] = place->argument + 1;
    if (place->offset_in_buffer) findings["offset"] = *place->offset_in_buffer;
    findings["looks_like_address"] = address_form(alarm) != AddressForm::None;
    if (shows_contents && place->offset_in_buffer) {
        findings["contents"] = {escape({alarm.expected_context.data(), alarm.context_size}),
                                escape({alarm.found_context.data(), alarm.context_size})};
    }
}

// The rule of a policy under which there would have been no alarm, if there is one.
std::string suggest_rule(const Alarm& alarm, const Json& findings) {
    if (alarm.cause == AlarmCause::Spinning) return "a higher stall_limit_seconds";
    const syscalls::Row* row = syscalls::find_row(alarm.expected.header.number, alarm.expected.header.arguments);
    const bool writes_text =
        row != nullptr && row->has(syscalls::kTransfers) && address_form(alarm) == AddressForm::Text;
    if (!writes_text || alarm.target_path[0] != '/') return {};
    return fmt::format(R"(mask_addresses = [{{ program = "{}", file = "{}" }}])", findings.value("program", ""),
                       findings.value("target", ""));
}

Json describe_frames(const Backtrace& backtrace) {
    Json frames = Json::array();
    for (const Frame& frame : backtrace) {
        Json& entry = frames.emplace_back(Json{{"module", escape(frame.module)}, {"offset", frame.offset}});
        if (!frame.function.empty()) entry["function"] = escape(frame.function);
        if (!frame.file.empty()) entry.update({{"file", escape(frame.file)}, {"line", frame.line}});
    }
    return frames;
}

std::string frame_in_words(const Json& frame) {
    const std::string place =
        frame.contains("file") ? fmt::format("{}:{}", frame.value("file", ""), frame.value("line", 0))
                               : fmt::format("{}+{:#x}", frame.value("module", ""), frame.value("offset", uint64_t{}));
    return frame.contains("function") ? fmt::format("{} ({})", frame.value("function", ""), place) : place;
}

}  // namespace

Json interpret(const Alarm& alarm, std::span<const Backtrace> backtraces, bool shows_contents) {
    Json findings{{"cause", name_of_cause(alarm)}};
    if (alarm.has_expected && alarm.cause != AlarmCause::MalformedRequest) {
        findings["call"] =
            name_of_request(alarm.expected.header.number == syscalls::kFault && alarm.cause == AlarmCause::Divergence
                                ? alarm.found.header
                                : alarm.expected.header);
    }
    if (alarm.target_path[0] != 0) findings["target"] = escape(alarm.target_path.data());
    if (alarm.program_path[0] != 0) findings["program"] = escape(alarm.program_path.data());
    if (alarm.cause == AlarmCause::Divergence) add_difference(findings, alarm, shows_contents);
    if (const std::string rule = suggest_rule(alarm, findings); !rule.empty()) findings["rule"] = rule;
    for (const uint16_t number : std::span(alarm.history.data(), alarm.history_size)) {
        findings["calls_before"].push_back(name_of_call(number));
    }
    if (const std::string peer = name_of_peer(alarm); !peer.empty()) findings["last_peer"] = peer;

    for (size_t variant = 0; variant < backtraces.size(); ++variant) {
        std::string deed = "had not come this far";
        if ((alarm.suspects & variant_bit(variant)) != 0) {
            deed = describe_suspect(alarm);
        } else if ((alarm.witnesses & variant_bit(variant)) != 0) {
            deed = describe_request(alarm.expected);
        } else if (alarm.cause != AlarmCause::Divergence) {
            deed = "did nothing unusual";
        }
        findings["variants"].push_back(
            {{"variant", variant}, {"did", deed}, {"backtrace", describe_frames(backtraces[variant])}});
    }
    return findings;
}

std::string put_in_words(const Json& findings) {
    std::string text = fmt::format("alarm: {}", findings.value("cause", ""));
    if (findings.contains("call")) text += fmt::format(" at {}", findings.value("call", ""));
    if (findings.contains("target")) text += fmt::format(" on {}", findings.value("target", ""));
    text += fmt::format(" in process {}; the program was stopped\n", findings.value("pid", 0));
    if (findings.contains("argument")) {
        text += fmt::format("  argument {} differs", findings.value("argument", 0));
        if (findings.contains("offset")) text += fmt::format(" at byte {}", findings.value("offset", 0));
        text += findings.value("looks_like_address", false) ? ", and looks like a leaked address\n" : "\n";
    }
    for (const Json& contents : findings.value("contents", Json::array())) {
        text += fmt::format("    \"{}\"\n", contents.get<std::string>());
    }
    for (const Json& variant : findings["variants"]) {
        text += fmt::format("  variant {}: {}\n", variant.value("variant", 0), variant.value("did", ""));
        const Json& frames = variant["backtrace"];
        for (size_t index = 0; index < std::min(frames.size(), kFramesForPeople); ++index) {
            text += fmt::format("    in {}\n", frame_in_words(frames[index]));
        }
    }
    if (findings.contains("calls_before")) {
        text += fmt::format("  calls before: {}\n",
                            fmt::join(findings["calls_before"].get<std::vector<std::string>>(), ", "));
    }
    if (findings.contains("rule"))
        text += fmt::format("  if this is harmless, the policy can have: {}\n", findings.value("rule", ""));
    if (findings.contains("last_peer")) text += fmt::format("  last input from {}\n", findings.value("last_peer", ""));
    return text;
}

}  // namespace mvee::report
