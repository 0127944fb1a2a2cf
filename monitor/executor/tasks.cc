#include "monitor/executor/tasks.h"

#include <fmt/format.h>
#include <pthread.h>
#include <sched.h>

#include "monitor/executor/exec.h"
#include "monitor/executor/guards.h"
#include "monitor/executor/process.h"
#include "monitor/executor/supervisor_link.h"

namespace mvee::executor {
namespace {

constexpr uint64_t kAgentsFlags =
    CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED;
constexpr uint64_t kThreadFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
constexpr size_t kTwinStackSize = 512 * kKiB;

// Lives on the creator's stack, until the creator has seen the twin.
struct Birth {
    SignalSet mask;
    std::atomic<Twin*> twin;
};

void* run_thread(void* argument) try {
    auto& birth = *static_cast<Birth*>(argument);
    Twin twin(birth.mask);
    birth.twin = &twin;
    birth.twin.notify_one();

    Process& self = process();
    self.baton.acquire(twin.id());
    if (!self.next_program) twin.reply(0);
    twin.serve();
    if (self.main_twin == &twin) serve_process(twin);
    twin.signals.detach();
    std::erase(self.twins, &twin);
    self.baton.release(twin.id());
    return nullptr;
} catch (const std::exception& error) {
    supervisor::fail(error.what());
}

long create_thread(Twin& creator) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kTwinStackSize);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    Birth birth{creator.signals.mask(), nullptr};
    pthread_t thread{};
    block_all_signals();
    const int error = pthread_create(&thread, &attributes, run_thread, &birth);
    pthread_attr_destroy(&attributes);
    dispositions::reclaim_from_library();
    creator.signals.set_mask(birth.mask);
    if (error != 0) return -error;
    birth.twin.wait(nullptr);
    return process().twins.emplace_back(birth.twin)->id();
}

void become_child(Twin& twin, Descriptor socket, std::unique_ptr<Variants> variants) {
    Process& self = process();
    twin.become_only_twin();
    supervisor::adopt(std::move(socket));
    self.timers.clear();
    self.cpu_time = {};
    if (!variants || !self.maps_shared_memory) {
        self.shares_baton = false;
        self.baton = {};
    }
    if (variants) {
        self.variants = std::move(variants);
        self.running_thread = twin.id();
    } else {
        self.variants->borrow();
    }
}

// Returns as fork does. Variants that fork too have had their reply by then.
long split(Twin& twin, bool lends_variants) try {
    Process& self = process();
    const RaisedLimit limit(RLIMIT_NOFILE);
    auto [ours, theirs] = make_socket_pair();
    std::vector<Descriptor> files;
    files.push_back(std::move(theirs));
    auto variants = lends_variants ? nullptr : std::make_unique<Variants>(self.settings.variant_count, files, 0);

    const uint64_t serial = draw_channel_serial();
    const pid_t child = fork();
    if (child < 0) return -errno;
    if (child == 0) {
        files.clear();
        // Its records must follow the record of its birth.
        if (supervisor::is_recording()) recv(ours.get(), nullptr, 0, 0);
        if (variants) variants->set_number(serial | getpid());
        become_child(twin, std::move(ours), std::move(variants));
        return 0;
    }
    std::vector<int> descriptors;
    std::ranges::transform(files, std::back_inserter(descriptors), &Descriptor::get);
    const uint64_t channel = serial | child;
    if (!lends_variants) {
        self.variants->record(log::RecordKind::Fork, bytes_of(channel));
        twin.reply(child);
        self.variants->rouse();
        self.variants->record_log();
    }
    if (supervisor::is_recording()) send_message(descriptors.front(), {bytes_of(Answer{})});
    supervisor::tell(ForkOrder{child, lends_variants, channel}, descriptors);
    return child;
} catch (const std::system_error&) {
    if (getpid() != process().id) throw;
    return -EAGAIN;
}

long create_process(Twin& twin, bool lends_variants) {
    Process& self = process();
    if (!lends_variants && self.maps_shared_memory) self.shares_baton = true;
    self.descriptors.note_all_shared();
    if (lends_variants) self.variants->prepare_to_lend();
    block_all_signals();
    const long child = split(twin, lends_variants);
    twin.signals.set_mask(twin.signals.mask());

    if (child == 0) {
        self.baton.acquire(twin.id());
        if (lends_variants) self.variants->log({.type = EventType::Result, .value = twin.id()});
        twin.reply(0);
        self.cpu_time.adopt_variants();
        return kNoResult;
    }
    if (!lends_variants) return child < 0 ? child : kNoResult;
    // The agent awaits two replies: the child's id, and the news that the child is done.
    const bool has_begun = self.variants->take_back(child);
    if (child < 0) return child;
    self.mapped_files.forget_loan();
    if (has_begun) {
        self.running_thread = child;
    } else {
        self.variants->log({.type = EventType::Result, .value = child});
    }
    twin.reply(0);
    return kNoResult;
}

}  // namespace

long clone_task(Twin& twin, uint64_t flags) {
    const uint64_t essentials = flags & ~kAgentsFlags;
    if ((essentials & ~uint64_t{CLONE_SYSVSEM | CSIGNAL}) == kThreadFlags) return create_thread(twin);
    if (essentials == SIGCHLD) return create_process(twin, false);
    if (essentials == (CLONE_VM | CLONE_VFORK | SIGCHLD)) return create_process(twin, true);
    return refuse(SYS_clone, 0, EINVAL, fmt::format("flags {:#x}", essentials));
}

long exit_thread(Twin& twin, int status) {
    if (process().twins.size() == 1) exit_process(status);
    twin.retire();
    return kNoResult;
}

void exit_process(int status) {
    process().variants->record_log();
    if (process().variants->is_borrowed()) process().variants->give_back();
    _exit(status);
}

void serve_process(Twin& twin) {
    Process& self = process();
    for (;; twin.serve()) {
        if (!self.next_program) {
            // The main thread has ended before the others. Its id is the process's, so its twin stays.
            twin.signals.detach();
            twin.signals.attach(~SignalSet{});
            std::erase(self.twins, &twin);
        }
        while (!self.next_program) {
            self.baton.release(twin.id());
            twin.signals.call_blocking(SYS_pause, {});
            self.baton.acquire(twin.id());
        }
        while (std::ranges::any_of(self.twins, [&](const Twin* other) { return other != &twin; })) {
            self.baton.release(twin.id());
            sched_yield();
            self.baton.acquire(twin.id());
        }
        start_next_program(twin);
    }
}

}  // namespace mvee::executor
