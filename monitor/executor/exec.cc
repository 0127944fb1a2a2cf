#include "monitor/executor/exec.h"

#include <sys/prctl.h>

#include <algorithm>
#include <climits>

#include "monitor/base/entropy.h"
#include "monitor/executor/credentials.h"
#include "monitor/executor/guards.h"
#include "monitor/executor/process.h"
#include "monitor/executor/signal_calls.h"
#include "monitor/executor/supervisor_link.h"
#include "monitor/x86_64/executor/processor_answers.h"

namespace mvee::executor {
namespace {

constexpr uint64_t kLeastRoomForStrings = 128 * kKiB;

size_t count_strings(std::string_view strings) { return std::ranges::count(strings, '\0'); }

size_t strings_size(const Program& program) {
    return program.arguments.size() + program.environment.size() + program.name.size() + 1;
}

bool fits_on_stack(const Program& program) {
    const uint64_t room =
        std::clamp<uint64_t>(process().limits.on_memory().stack / 4, kLeastRoomForStrings, kMaxBufferSize);
    const size_t pointers = count_strings(program.arguments) + count_strings(program.environment);
    return strings_size(program) + pointers * sizeof(char*) <= room;
}

Layout draw_offsets() {
    Entropy entropy;
    const auto jitter = [&] { return entropy.multiple_below(4 * kGiB, kPageSize); };
    return {.program = 4 * kGiB + jitter(),
            .heap = 16 * kGiB + jitter(),
            .mappings_top = kWindowSize - 16 * kGiB - jitter(),
            .stack_top = kWindowSize - jitter()};
}

void start_variants(Program& program) {
    Process& self = process();
    const RaisedLimit limit(RLIMIT_NOFILE);
    std::vector<Descriptor> channel_files;
    auto variants =
        std::make_unique<Variants>(self.settings.variant_count, channel_files, draw_channel_serial() | self.id);

    StartOrder order{0, draw_offsets(), Entropy().bytes(), strings_size(program), program.versions.size() > 1, {}};
    std::vector<int> files;
    for (size_t variant = 0; variant < self.settings.variant_count; ++variant) {
        const Program::Version& version = program.versions[variant % program.versions.size()];
        order.images[variant] = version.images;
        files.push_back(version.file.get());
        if (version.interpreter) files.push_back(version.interpreter.get());
    }
    if (self.variants) self.variants->record_log();
    variants->start(order, channel_files, files);
    program.versions.clear();
    std::swap(self.variants, variants);
    // Only now may a parent that has waited in vfork find its child's descriptors closed.
    if (variants && variants->is_borrowed()) variants->give_back();
}

}  // namespace

long execute(const Call& call) {
    const char* path = call.string(1);
    if (path == nullptr) return call.buffer(1).size() < PATH_MAX ? -EFAULT : -ENAMETOOLONG;
    if ((call.integer(5) & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) != 0) return -EINVAL;
    const std::string_view strings(reinterpret_cast<const char*>(call.buffer(2).data()), call.buffer(2).size());
    if (count_strings(strings) < call.arguments[4] || (!strings.empty() && strings.back() != '\0')) return -EFAULT;
    size_t border = 0;
    for (uint64_t index = 0; index < call.arguments[4]; ++index) border = strings.find('\0', border) + 1;

    Process& self = process();
    try {
        const RaisedLimit limit(RLIMIT_NOFILE);
        Program program = load_program({path, call.integer(0), call.integer(5)}, std::string(strings.substr(0, border)),
                                       std::string(strings.substr(border)));
        if (!fits_on_stack(program)) return -E2BIG;
        for (const std::string& file : program.executed_files) {
            if (!self.settings.policy.allows_program(file)) return deny(SYS_execveat, EACCES, file);
        }
        program.mask = Twin::current().signals.mask();
        self.next_program = std::move(program);
    } catch (const ExecError& failure) {
        return -failure.error;
    }
    self.main_twin->retire();
    for (Twin* twin : self.twins) twin->retire();
    return kNoResult;
}

void start_next_program(Twin& twin) {
    Process& self = process();
    self.program = std::exchange(self.next_program, std::nullopt).value_or(Program{});
    self.twins = {&twin};
    self.running_thread = twin.id();
    twin.revive();
    if (self.variants) {
        self.cpu_time.leave_variants();
        self.descriptors.close_for_exec();
        delete_timers();
        dispositions::reset_handlers();
        if (std::exchange(self.changed_credentials, false)) settle_credentials_for_exec();
    }
    self.mapped_files = {};
    self.offering.forget_offers();
    self.maps_shared_memory = false;
    if (std::exchange(self.shares_baton, false)) {
        self.baton.release(twin.id());
        self.baton = {};
        self.baton.acquire(twin.id());
    }
    start_variants(self.program);
    prctl(PR_SET_NAME, self.program.name.c_str() + (self.program.name.rfind('/') + 1));
    self.cpu_time.adopt_variants();
    twin.signals.set_mask(self.program.mask);
    // A signal that was caught for the old program now takes its default action.
    twin.signals.deliver_caught(*self.variants, std::nullopt);
}

long describe_start(Call& call) {
    const Process& self = process();
    const Program& program = self.program;
    const std::string strings = program.arguments + program.environment + program.name + '\0';
    if (call.buffer(1).size() != strings.size()) return -EFAULT;
    std::memcpy(call.buffer(1).data(), strings.data(), strings.size());
    call.put(0, StartFacts{.limits = self.limits.on_memory(),
                           .processor_features = identify_processor(1, 0)[3],
                           .argument_count = static_cast<uint32_t>(count_strings(program.arguments)),
                           .environment_count = static_cast<uint32_t>(count_strings(program.environment)),
                           .user = getuid(),
                           .effective_user = geteuid(),
                           .group = getgid(),
                           .effective_group = getegid(),
                           .ignored_signals = dispositions::ignored(),
                           .thread_id = self.id,
                           .masks_addresses = self.settings.policy.masks_addresses_of(program.path)});
    return strings.size();
}

}  // namespace mvee::executor
