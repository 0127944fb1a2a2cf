#include "monitor/cli/commands.h"

#include <sys/prctl.h>
#include <cstring>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/executor/replay.h"
#include "monitor/keeper/keeper.h"

namespace mvee::cli {
namespace {

struct Request {
    executor::Job job;
    keeper::Plan plan;
    size_t variant_count = 0;
    std::string policy, on_alarm, stop_signal = "TERM";
    double refresh_seconds = 0, grace_seconds = 30;
};

void choose_programs(Request& request, const std::vector<std::string>& words) {
    executor::Job& job = request.job;
    job.arguments = words;
    if (request.variant_count != 0) job.settings.variant_count = request.variant_count;
    if (job.programs.empty()) {
        if (words.empty()) throw Failure("no program to run; use: mvee run -- PROGRAM [ARG...]");
        job.programs = {words.front()};
        return;
    }
    if (job.programs.size() < kMinVariants || job.programs.size() > kMaxVariants)
        throw Failure("--variant must be given 2 to 8 times");
    if (request.variant_count != 0 && request.variant_count != job.programs.size()) {
        throw Failure("-n differs from the number of --variant options");
    }
    job.settings.variant_count = job.programs.size();
    job.arguments.insert(job.arguments.begin(), job.programs.front());
}

int number_of_signal(std::string_view name) {
    if (name.starts_with("SIG")) name.remove_prefix(3);
    for (int signal = 1; signal <= SIGSYS; ++signal) {
        if (sigabbrev_np(signal) == name) return signal;
    }
    throw Failure("--refresh-signal: there is no signal " + std::string(name));
}

[[noreturn]] void start(Request& request, const std::vector<std::string>& words) {
    choose_programs(request, words);
    executor::Settings& settings = request.job.settings;
    settings.policy = request.policy.empty() ? policy::default_policy() : policy::load_policy(request.policy);
    settings.is_strict = settings.is_strict || settings.traces;

    const auto duration_of = [](double seconds) { return std::chrono::duration_cast<Duration>(seconds * 1s); };
    keeper::Plan& plan = request.plan;
    plan.restarts = request.on_alarm == "restart";
    plan.refresh_interval = duration_of(request.refresh_seconds);
    plan.grace = duration_of(request.grace_seconds);
    plan.stop_signal = number_of_signal(request.stop_signal);
    // An executor that orphans come to would find the supervisor among its children.
    int is_reaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_reaper);
    if (plan.is_needed() || getpid() == 1 || is_reaper != 0) keeper::keep(request.job, plan);
    executor::run(request.job);
}

void add_report_options(CLI::App& command, executor::Job& job) {
    command.add_option("--report", job.report_path, "Append alarms and refused calls as JSON lines")->type_name("FILE");
    command.add_flag("--show-contents", job.shows_contents, "Put the bytes around a difference into the report");
}

void add_common_options(CLI::App& command, Request& request) {
    command.add_option("-n", request.variant_count, "Number of variants; 2 unless given")
        ->check(CLI::Range(kMinVariants, kMaxVariants));
    command.add_option("--variant", request.job.programs, "The program of one variant; give it once for each")
        ->type_name("FILE")
        ->allow_extra_args(false);
    command.add_flag("--strict", request.job.settings.is_strict, "Serve no call before all variants have made it");
    command.add_option("--policy", request.policy, "A policy file, or apache, lighttpd, memcached, nginx or redis")
        ->type_name("FILE");
    add_report_options(command, request.job);
    command.add_flag("--trace", request.job.settings.traces, "Print each agreed call; implies --strict");
    command.add_flag("!--no-patching", request.job.patches_calls, "Trap every call, and leave its code as it is");
}

void add_keeper_options(CLI::App& command, Request& request) {
    const auto add_time = [&](const char* name, double& seconds, const char* description, double least) {
        const CLI::AsNumberWithUnit units(
            std::map<std::string, double>{{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}},
            CLI::AsNumberWithUnit::UNIT_REQUIRED);
        constexpr double kYear = 365 * 86400;
        return command.add_option(name, seconds, description)
            ->transform(units)
            ->check(CLI::Range(least, kYear))
            ->option_text("TIME");
    };
    command.add_option("--on-alarm", request.on_alarm, "Stop, or start again with fresh layouts")
        ->check(CLI::IsMember({"stop", "restart"}));
    CLI::Option* refresh =
        add_time("--refresh", request.refresh_seconds, "Start again this often, as in 10m; memory starts anew", 0.1);
    add_time("--refresh-grace", request.grace_seconds, "How long the old generation may take to finish; 30s", 0)
        ->needs(refresh);
    command.add_option("--refresh-signal", request.stop_signal, "Asks the old generation to finish; TERM")
        ->type_name("NAME")
        ->needs(refresh);
    command.add_flag("--refresh-overlap", request.plan.overlaps, "Start the new generation before the old one ends")
        ->needs(refresh);
}

}  // namespace

void hand_over(const char* path, char** arguments) {
    std::string file = installed(path);
    arguments[0] = file.data();
    execv(file.c_str(), arguments);
    throw Failure("cannot start " + file + ": " + std::strerror(errno));
}

void add_run_commands(CLI::App& app, const std::vector<std::string>& program) {
    const auto request = std::make_shared<Request>();
    const auto add = [&](const char* name, const char* description) -> CLI::App& {
        CLI::App& command = *app.add_subcommand(name, description);
        add_common_options(command, *request);
        command.footer("The program and its arguments follow \"--\".")->callback([request, &program] {
            start(*request, program);
        });
        return command;
    };
    add_keeper_options(add("run", "Run a program under the monitor"), *request);
    add("record", "Run a program, and save all that it was given")
        .add_option("-o,--output", request->job.recording_path, "The recording")
        ->type_name("FILE")
        ->required();
}

void add_replay_command(CLI::App& app, char** arguments) {
    struct Replay {
        executor::Job job;
        std::vector<std::string> entries;
        
    };
    const auto request = std::make_shared<Replay>();
    CLI::App& command = *app.add_subcommand("replay", "Run fresh variants against a recording, or run a corpus");
    command.add_option("entries", request->entries, "Recordings, manifests, or folders of them")
        ->type_name("FILE")
        ->required();
    CLI::Option_group& corpus = *command.add_option_group("For a corpus");
    corpus.add_option("--junit", "Write the verdicts as JUnit XML")->type_name("FILE");
    corpus.add_option("--time-limit", "For each entry that sets no limit of its own")->type_name("SECONDS");
    corpus.add_flag("--native", "Run manifests without the monitor, and check their native verdicts");
    add_report_options(command, request->job);
    command.callback([request, arguments, &corpus] {
        const std::string& first = request->entries.front();
        if (request->entries.size() > 1 || corpus.count_all() > 0 || first.ends_with(".toml") ||
            std::filesystem::is_directory(first)) {
            hand_over("lib/mvee/mvee-corpus", arguments + 1);
        }
        request->job.settings.policy = policy::default_policy();
        executor::replay(first, request->job);
    });
}

}  // namespace mvee::cli
