#include "monitor/executor/run.h"

#include <fmt/format.h>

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

Descriptor open_output(const std::string& path, int flags, const char* what) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, S_IRUSR | S_IWUSR));
    if (!file) throw Failure(fmt::format("cannot open the {} {}: {}", what, path, std::strerror(errno)));
    return file;
}

// It will hold all of the program's input, so it is always a new file: others may have an old one open.
Descriptor create_recording(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return open_output(path, 0, "recording");
    unlink(path.c_str());
    return open_output(path, O_EXCL, "recording");
}

}  // namespace

std::string locate_program(const std::string& name) { return find_program(name, {name}).name; }

void start_supervisor(const Job& job) {
    std::vector<Descriptor> files;
    if (!job.report_path.empty()) files.push_back(open_output(job.report_path, O_APPEND, "report"));
    if (!job.recording_path.empty()) {
        auto [ours, theirs] = make_socket_pair();
        files.push_back(create_recording(job.recording_path));
        files.push_back(std::move(theirs));
        supervisor::adopt_recording(std::move(ours));
    }
    for (const int socket : job.keeper_sockets) files.emplace_back(socket);
    std::vector<int> descriptors;
    std::ranges::transform(files, std::back_inserter(descriptors), &Descriptor::get);

    process().settings.keeps_digest = !job.recording_path.empty() || job.replayed_outcome;
    supervisor::launch({.executor = getpid(),
                        .session = getsid(0),
                        .variant_count = static_cast<uint32_t>(job.settings.variant_count),
                        .patches_calls = job.patches_calls,
                        .is_strict = job.settings.is_strict,
                        .shows_contents = job.shows_contents,
                        .has_report = !job.report_path.empty(),
                        .records = !job.recording_path.empty(),
                        .has_keeper = job.settings.has_keeper,
                        .replays = job.replayed_outcome.has_value(),
                        .replayed_outcome = job.replayed_outcome.value_or(log::Outcome{}),
                        .stall_limit = job.settings.policy.stall_limit.count(),
                        .earlier_alarms = job.earlier_alarms},
                       descriptors);
}

void run(const Job& job) {
    Process& self = *(the_process = new Process);
    self.settings = job.settings;
    self.descriptors.inherit(job.keeper_sockets);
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
