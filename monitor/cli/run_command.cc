#include "monitor/cli/run_command.h"

#include "monitor/base/failure.h"
#include "monitor/executor/run.h"
#include "monitor/protocol/limits.h"

namespace mvee::cli {
namespace {

void complete(executor::Job& job, bool has_count, const std::vector<std::string>& words) {
    job.arguments = words;
    if (job.programs.empty()) {
        if (words.empty()) throw Failure("no program to run; use: mvee run -- PROGRAM [ARG...]");
        job.programs = {words.front()};
        return;
    }
    if (job.programs.size() < kMinVariants || job.programs.size() > kMaxVariants) {
        throw Failure("--variant must be given 2 to 8 times");
    }
    if (has_count && job.settings.variant_count != job.programs.size()) {
        throw Failure("-n differs from the number of --variant options");
    }
    job.settings.variant_count = job.programs.size();
    job.arguments.insert(job.arguments.begin(), job.programs.front());
}

}  // namespace

void add_run_command(CLI::App& app, const std::vector<std::string>& program) {
    const auto job = std::make_shared<executor::Job>();
    CLI::App& run =
        *app.add_subcommand("run", "Run a program under the monitor: mvee run [options] -- PROGRAM [ARG...]");
    const CLI::Option* count = run.add_option("-n", job->settings.variant_count, "Number of variants")
                                   ->check(CLI::Range(kMinVariants, kMaxVariants))
                                   ->capture_default_str();
    run.add_option("--variant", job->programs, "The program of one variant; give it once for each")
        ->type_name("FILE")
        ->allow_extra_args(false);
    run.add_flag("--strict", job->settings.is_strict, "Serve no call before all variants have made it");
    run.add_option("--report", job->report_path, "Append alarms and refused calls as JSON lines")->type_name("FILE");
    run.add_flag("--show-contents", job->shows_contents, "Put the bytes around a difference into the report");
    run.add_flag("!--no-patching", job->patches_calls, "Trap every call, and leave its code as it is");
    run.callback([job, count, &program] {
        complete(*job, count->count() > 0, program);
        executor::run(*job);
    });
}

}  // namespace mvee::cli
