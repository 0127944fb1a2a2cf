#include "monitor/executor/replay.h"

#include <fmt/format.h>

#include "monitor/executor/process.h"
#include "monitor/executor/supervisor_link.h"
#include "monitor/log/record_file.h"
#include "monitor/report/text.h"

namespace mvee::executor {
namespace {

using log::Record;
using log::RecordKind;

constexpr size_t kMaxMemoryFileName = 240;

struct Difference {
    std::string what;
};

template <typename T>
T payload_as(const Record& record) {
    T value{};
    if (record.payload.size() < sizeof value) throw Failure("it has a damaged record");
    std::memcpy(&value, record.payload.data(), sizeof value);
    return value;
}

// Any byte may stand where a bool or a count is expected.
void check_order(const StartOrder& order) {
    const auto is_bool = [](const bool& value) { return std::bit_cast<uint8_t>(value) <= 1; };
    const auto is_sound = [&](const Image& image) {
        return image.segment_count <= image.segments.size() && is_bool(image.wants_permuted_calls) &&
               is_bool(image.seeds_from_auxiliary_vector) && is_bool(image.position_independent);
    };
    const auto are_sound = [&](const StartOrder::Images& images) {
        return is_sound(images.program) && is_sound(images.interpreter);
    };
    if (!is_bool(order.programs_differ) || !std::ranges::all_of(order.images, are_sound))
        throw Failure("it has a damaged record");
}

class Replay {
public:
    void apply(const Record& record) {
        switch (record.kind) {
            case RecordKind::Begin: break;
            case RecordKind::FileName: begin_file(record.payload); break;
            case RecordKind::FileData:
                checked(write(file(files_.size() - 1), record.payload.data(), record.payload.size()),
                        "cannot hold its files");
                break;
            case RecordKind::Start: start(record); break;
            case RecordKind::Fork: fork(record); break;
            case RecordKind::Lend:
                select(record.channel);
                supervisor::tell(LendOrder{payload_as<uint8_t>(record) != 0}, files_of(record));
                break;
            case RecordKind::Log: play_log(record); break;
            case RecordKind::Pause: pause(record); break;
            case RecordKind::End:
                supervisor::use(root_);
                channels_.erase(record.channel);
                break;
            case RecordKind::Outcome: conclude(payload_as<log::Outcome>(record)); break;
            default: throw Failure("it has a record of an unknown kind");
        }
    }

private:
    struct Running {
        Descriptor socket;
        std::unique_ptr<Variants> variants;
    };

    void begin_file(Bytes name) {
        const std::string shown(reinterpret_cast<const char*>(name.data()), std::min(name.size(), kMaxMemoryFileName));
        files_.emplace_back(checked(memfd_create(shown.c_str(), MFD_CLOEXEC), "cannot hold its files"));
    }

    int file(size_t number) const {
        if (number >= files_.size()) throw Failure("it refers to a file that it does not have");
        return files_[number].get();
    }

    std::vector<int> files_of(const Record& record) const {
        if (record.files.empty() || record.files.size() > 2 * kMaxVariants) throw Failure("it has a damaged record");
        std::vector<int> descriptors;
        for (const uint32_t number : record.files) descriptors.push_back(file(number));
        return descriptors;
    }

    Variants& select(uint64_t channel) {
        const auto found = channels_.find(channel);
        if (found == channels_.end()) throw Failure("it refers to a process that it does not have");
        supervisor::use(found->second.socket.get());
        return *found->second.variants;
    }

    // To the supervisor, each process of the recording is one more executor.
    Variants& add(uint64_t channel, bool forks, std::vector<Descriptor>& files) {
        auto [ours, theirs] = make_socket_pair();
        auto variants = std::make_unique<Variants>(process().settings.variant_count, files, channel);
        std::vector<int> descriptors{theirs.get()};
        if (forks) std::ranges::transform(files, std::back_inserter(descriptors), &Descriptor::get);
        supervisor::tell(ForkOrder{pid_of_channel(channel), !forks, channel}, descriptors);
        channels_[channel] = {std::move(ours), std::move(variants)};
        return select(channel);
    }

    void start(const Record& record) {
        const auto order = payload_as<StartOrder>(record);
        check_order(order);
        supervisor::use(root_);
        std::vector<Descriptor> files;
        add(record.channel, false, files).start(order, files, files_of(record));
    }

    void fork(const Record& record) {
        select(record.channel);
        std::vector<Descriptor> files;
        add(payload_as<uint64_t>(record), true, files);
    }

    void play_log(const Record& record) {
        const auto milestone = payload_as<log::Milestone>(record);
        Variants& variants = select(record.channel);
        variants.append(record.payload.subspan(sizeof milestone));
        variants.publish();
        variants.rouse();
        if (milestone.position == 0) return;
        while (variants.milestone().position < milestone.position)
            variants.next_request([] { return PauseReason::None; });
        variants.await_agreement();
        if (variants.milestone().position != milestone.position || variants.milestone().digest != milestone.digest) {
            throw Difference{fmt::format("process {} makes other calls than it did", pid_of_channel(record.channel))};
        }
    }

    void pause(const Record& record) {
        const PauseReason reason =
            payload_as<PauseReason>(record) == PauseReason::Signal ? PauseReason::Signal : PauseReason::Switch;
        if (select(record.channel).next_request([&] { return reason; })) {
            throw Difference{fmt::format("process {} is past a place between two calls at which it was interrupted",
                                         pid_of_channel(record.channel))};
        }
    }

    // The alarm, if it comes, ends the process.
    void conclude(const log::Outcome& outcome) {
        if (outcome.is_alarm == 0) return;
        Variants& variants = select(outcome.channel);
        for (bool goes_on = true; goes_on; variants.await_agreement()) {
            const auto request = variants.next_request([] { return PauseReason::None; });
            goes_on = request && request->has(kNoReply);
        }
        throw Difference{"the recorded alarm did not come again"};
    }

    int root_ = supervisor::socket();
    std::vector<Descriptor> files_;
    std::map<uint64_t, Running> channels_;
};

// Reads the whole file, so that damage is found before anything runs.
std::optional<log::Outcome> survey(int fd, Settings& settings) {
    std::optional<log::Outcome> outcome;
    log::RecordReader reader(fd);
    while (const auto record = reader.next()) {
        if (outcome) throw Failure("it goes on after its end");
        if (record->kind == RecordKind::Outcome) outcome = payload_as<log::Outcome>(*record);
        if (record->kind != RecordKind::Begin) continue;
        const auto beginning = payload_as<log::Beginning>(*record);
        if (beginning.variant_count < kMinVariants || beginning.variant_count > kMaxVariants)
            throw Failure("it has a damaged record");
        settings.variant_count = beginning.variant_count;
        settings.is_strict = beginning.is_strict != 0;
        settings.policy.stall_limit = std::clamp<Duration>(Duration(beginning.stall_limit), 500ms, 24h);
    }
    return outcome;
}

}  // namespace

void replay(const std::string& path, Job job) try {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) throw Failure(std::strerror(errno));
    const std::optional<log::Outcome> outcome = survey(file.get(), job.settings);
    job.replayed_outcome = outcome.value_or(log::Outcome{});

    const RaisedLimit limit(RLIMIT_NOFILE);
    (the_process = new Process)->settings = job.settings;
    const SignalSet mask = block_all_signals();
    dispositions::inherit();
    start_supervisor(job);
    const Twin twin(mask);

    Replay replay;
    log::RecordReader reader(file.get());
    try {
        while (const auto record = reader.next()) replay.apply(*record);
        report::say(outcome ? "replay: the same clean run"
                            : "replay: the recording was cut short, and is the same as far as it goes");
        _exit(kStatusSameOutcome);
    } catch (const Difference& difference) {
        report::say("replay: the outcome differs: " + difference.what);
        _exit(kStatusOtherOutcome);
    }
} catch (const std::runtime_error& error) {
    throw Failure(fmt::format("cannot replay {}: {}", path, error.what()));
}

}  // namespace mvee::executor
