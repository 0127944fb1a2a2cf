#include "monitor/executor/run.h"

#include <fmt/format.h>

#include <ranges>

#include "monitor/executor/process.h"
#include "monitor/executor/supervisor_link.h"
#include "monitor/executor/tasks.h"

namespace mvee::executor {
namespace {

template <typename Strings>
std::string join_with_zeros(const Strings& strings) {
    std::string joined;
    for (const auto& string : strings) joined.append(string).push_back('\0');
    return joined;
}

std::vector<std::string> places_of(const std::string& name) {
    if (name.find('/') != std::string::npos || name.empty()) return {name};
    const char* variable = std::getenv("PATH");
    std::vector<std::string> places;
    for (std::string_view rest = variable == nullptr ? "/bin:/usr/bin" : variable;;) {
        const std::string_view folder = rest.substr(0, rest.find(':'));
        places.push_back(folder.empty() ? name : fmt::format("{}/{}", folder, name));
        if (folder.size() == rest.size()) return places;
        rest.remove_prefix(folder.size() + 1);
    }
}

// Searches as a shell does.
Program find_program(const std::string& name, const std::vector<std::string>& arguments) {
    size_t variable_count = 0;
    while (environ[variable_count] != nullptr) ++variable_count;
    const std::string environment = join_with_zeros(std::span(environ, variable_count));

    ExecError failure{ENOENT, {}};
    for (const std::string& place : places_of(name)) {
        if (access(place.c_str(), F_OK) != 0 && (errno != EACCES || place != name)) continue;
        try {
            return load_program({place}, join_with_zeros(arguments), environment);
        } catch (const ExecError& error) {
            failure = error;
            if (error.error != EACCES) break;
        }
    }
    throw Failure(
        fmt::format("cannot run {}: {}", name, failure.reason.empty() ? std::strerror(failure.error) : failure.reason),
        failure.error == ENOENT ? kStatusNotFound : kStatusCannotExecute);
}

Program gather_versions(const Job& job) {
    Program program = find_program(job.programs.front(), job.arguments);
    if (job.programs.size() > 1) program.versions.resize(1);
    for (size_t variant = 1; variant < job.programs.size(); ++variant) {
        Program other = find_program(job.programs[variant], job.arguments);
        if (other.arguments != program.arguments) {
            throw Failure(fmt::format("--variant {} is a script, or stands beside one", job.programs[variant]));
        }
        program.versions.push_back(std::move(other.versions[variant % other.versions.size()]));
    }
    return program;
}

void start_supervisor(const Job& job) {
    std::vector<int> descriptors;
    Descriptor report;
    if (!job.report_path.empty()) {
        report = Descriptor(open(job.report_path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600));
        if (!report) throw Failure(fmt::format("cannot open the report {}: {}", job.report_path, std::strerror(errno)));
        descriptors.push_back(report.get());
    }
    supervisor::launch(
        {getpid(), getsid(0), static_cast<uint32_t>(job.settings.variant_count), job.patches_calls, job.shows_contents},
        descriptors);
}

}  // namespace

void run(const Job& job) {
    Process& self = *(the_process = new Process);
    self.settings = job.settings;
    self.descriptors.inherit();
    self.limits.inherit();
    Program program = gather_versions(job);
    program.mask = block_all_signals();
    dispositions::inherit();
    start_supervisor(job);

    Twin twin(program.mask);
    twin.become_only_twin();
    self.baton.acquire(twin.id());
    self.next_program = std::move(program);
    try {
        serve_process(twin);
    } catch (const std::exception& error) {
        supervisor::fail(error.what());
    }
}

}  // namespace mvee::executor
