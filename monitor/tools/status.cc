// Asks every supervisor of this user how its program is doing.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "monitor/base/clock.h"
#include "monitor/base/files.h"
#include "monitor/protocol/status_socket.h"
#include "monitor/report/text.h"
#include "monitor/tools/tools.h"

namespace mvee::tools {
namespace {

using Json = nlohmann::json;

constexpr Duration kSamplingTime = 500ms;

std::set<std::string> find_sockets() {
    std::set<std::string> names;
    std::istringstream lines(read_file("/proc/net/unix"));
    for (std::string line; std::getline(lines, line);) {
        const size_t start = line.find(fmt::format(" @{}", kStatusSocketPrefix));
        if (start != std::string::npos) names.insert(line.substr(start + 2));
    }
    return names;
}

// Null unless a supervisor answers whom this user may see. For root that is anybody's, so nothing in it is trusted.
Json ask(const std::string& name) try {
    const Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const timeval patience = to_timeval(1s);
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
        setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience);
    const StatusAddress address(name);
    if (connect(socket.get(), address.get(), address.size()) != 0) return {};
    const auto owner = user_of_peer(socket.get());
    if (!owner || (owner != geteuid() && geteuid() != 0)) return {};
    std::array<char, 16384> text{};
    const ssize_t size = recv(socket.get(), text.data(), text.size(), 0);
    const Json answer = Json::parse(text.data(), text.data() + std::max<ssize_t>(size, 0));

    Json status{{"uid", *owner},
                {"program", answer.at("program").get<std::string>()},
                {"protections", answer.at("protections").get<std::vector<std::string>>()}};
    for (const char* key : {"pid", "variants", "processes", "calls", "trapped_calls", "refused", "alarms"}) {
        status[key] = answer.at(key).get<uint64_t>();
    }
    return status;
} catch (const Json::exception&) {
    return {};
}

Json sample() {
    std::map<std::string, Json> earlier;
    for (const std::string& name : find_sockets()) {
        if (Json status = ask(name); !status.is_null()) earlier[name] = std::move(status);
    }
    Json monitors = Json::array();
    const Duration start = read_clock();
    if (!earlier.empty()) std::this_thread::sleep_for(kSamplingTime);
    for (const auto& [name, before] : earlier) {
        Json status = ask(name);
        if (status.is_null()) continue;
        const double calls = status["calls"];
        status["calls_per_second"] = std::round((calls - before.value("calls", 0.0)) * 1s / (read_clock() - start));
        status["fast_path_share"] = calls == 0 ? 0 : 1 - status.value("trapped_calls", 0.0) / calls;
        monitors.push_back(std::move(status));
    }
    return monitors;
}

void print_table(const Json& monitors) {
    constexpr auto kRow = "{:>8} {:>8} {:>9} {:>9} {:>9} {:>7} {:>6}  {}\n";
    fmt::print(kRow, "PID", "VARIANTS", "PROCESSES", "CALLS/S", "FAST PATH", "REFUSED", "ALARMS",
               "PROGRAM (PROTECTIONS)");
    for (const Json& status : monitors) {
        const std::string program = fmt::format("{} ({})", status.value("program", ""),
                                                fmt::join(status["protections"].get<std::vector<std::string>>(), ", "));
        fmt::print(kRow, status.value("pid", 0), status.value("variants", 0), status.value("processes", 0),
                   status.value("calls_per_second", 0L),
                   fmt::format("{:.1f}%", 100 * status.value("fast_path_share", 0.0)), status.value("refused", 0),
                   status.value("alarms", 0), report::escape(program));
    }
}

void print_metrics(const Json& monitors) {
    struct Metric {
        const char *key, *name, *type, *help;
    };
    for (const Metric& metric :
         {Metric{"variants", "variants", "gauge", "Variants of each process"},
          {"processes", "processes", "gauge", "Processes of the program"},
          {"calls", "calls_total", "counter", "System calls"},
          {"trapped_calls", "trapped_calls_total", "counter", "System calls that missed the fast path"},
          {"refused", "refused_total", "counter", "Kinds of call that were refused"},
          {"alarms", "alarms_total", "counter", "Alarms after which the program was restarted"}}) {
        fmt::print("# HELP mvee_{0} {1}.\n# TYPE mvee_{0} {2}\n", metric.name, metric.help, metric.type);
        for (const Json& status : monitors) {
            // Escaped twice, it has no escapes but the two that Prometheus knows.
            const std::string program = report::escape(report::escape(status.value("program", "")));
            fmt::print("mvee_{}{{pid=\"{}\",program=\"{}\"}} {}\n", metric.name, status.value("pid", 0), program,
                       status[metric.key].dump());
        }
    }
}

}  // namespace

int print_status(StatusFormat format) {
    const Json monitors = sample();
    switch (format) {
        case StatusFormat::Table: print_table(monitors); break;
        case StatusFormat::Json: fmt::print("{}\n", Json{{"monitors", monitors}}.dump(2)); break;
        case StatusFormat::Prometheus: print_metrics(monitors); break;
    }
    return 0;
}

}  // namespace mvee::tools
