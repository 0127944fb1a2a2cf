// What the supervisor does for each order of an executor.
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "monitor/base/files.h"
#include "monitor/protocol/keeper_messages.h"
#include "monitor/supervisor/judge.h"
#include "monitor/supervisor/layouts.h"
#include "monitor/supervisor/supervisor.h"

namespace mvee::supervisor {
namespace {

void answer(int socket, const Answer& answer, std::span<const int> descriptors = {}) {
    send_message(socket, {bytes_of(answer)}, descriptors, MSG_DONTWAIT);
}

// Calls `visit` with the order that a message holds.
template <typename... Orders, typename Visitor>
void visit_order(Bytes message, Visitor visit) {
    Order kind{};
    std::memcpy(&kind, message.data(), sizeof kind);
    const auto try_order = [&]<typename T>(std::type_identity<T>) {
        if (kind != T::kOrder || message.size() != sizeof kind + sizeof(T)) return false;
        visit(*reinterpret_cast<const T*>(message.data() + sizeof kind));
        return true;
    };
    if (!(try_order(std::type_identity<Orders>{}) || ...))
        throw Failure("mvee and its supervisor are of different builds");
}

void expect_files(std::span<Descriptor> files, size_t count) {
    if (files.size() < count) throw Failure("the supervisor has run out of descriptors");
}

}  // namespace

void Supervisor::serve_executor(Executor& executor) {
    alignas(8) std::array<std::byte, sizeof(Order) + sizeof(StartOrder)> buffer;
    std::vector<Descriptor> files;
    const ssize_t size = receive_message(executor.socket.get(), buffer, files, MSG_DONTWAIT);
    if (size == 0) remove_executor(executor.socket.get());
    if (size <= 0) return;
    visit_order<ConfigureOrder, StartOrder, ForkOrder, LendOrder, KickOrder, IdentifyOrder, JudgeOrder, BindOrder,
                ListenOrder, TraceOrder, RefusalOrder, AlarmOrder, FailOrder>(
        Bytes(buffer).first(size), [&](const auto& order) { obey(executor, order, files); });
}

void Supervisor::obey(Executor& executor, const ConfigureOrder& order, std::span<Descriptor> files) {
    configuration_ = order;
    executor.id = order.executor;
    expect_files(files, order.has_report + 2 * order.records + order.has_keeper);
    auto next = files.begin();
    reporter_.configure(order.has_report ? std::move(*next++) : Descriptor(), order.shows_contents);
    if (order.records) {
        watch(recorder_
                  .emplace(std::move(next[0]), std::move(next[1]),
                           log::Beginning{order.variant_count, order.stall_limit, order.is_strict})
                  .socket());
        next += 2;
    }
    if (order.has_keeper) {
        keeper_ = std::move(*next++);
        watch(keeper_.get());
    }
    while (next != files.end()) listeners_.inherit(std::move(*next++));
}

void Supervisor::obey(Executor& executor, const StartOrder& order, std::span<Descriptor> files) {
    const std::vector<StartMessage> messages = draw_layouts(order, configuration_);
    expect_files(files, 2 * messages.size() + 1);
    release_group(executor);
    executor.group = std::make_shared<Group>();
    executor.group->attach(order.channel, files);

    size_t next_file = messages.size() + 1;
    const auto take_file = [&] {
        expect_files(files, next_file + 1);
        return files[next_file++].get();
    };
    for (const StartMessage& message : messages) {
        Variant& variant = executor.group->variants.emplace_back(agents_->spawn());
        variant.window = message.window;
        variant.layout = message.layout;
        variant.start_in_file = message.program.start_in_file;
        variant.send(bytes_of(message), std::array{files[executor.group->variants.size()].get(), files[0].get()});
        loans_.lend({&variant, 1}, take_file(), true, variant.start_in_file);
        if (message.interpreter.segment_count != 0) loans_.lend({&variant, 1}, take_file(), true);
    }
    add_group(executor.group);
    if (status_.process != 0 || configuration_.replays) return;

    const Image& image = order.images.front().program;
    status_ = {executor.id,
               read_link(link_to(files[messages.size() + 1].get())),
               messages.size(),
               configuration_.is_strict,
               order.programs_differ,
               image.wants_permuted_calls,
               image.position_independent,
               configuration_.earlier_alarms,
               0,
               {}};
    status_listener_ = listen_for_status();
    if (status_listener_) watch(status_listener_.get());
}

void Supervisor::obey(Executor& executor, const ForkOrder& order, std::span<Descriptor> files) {
    expect_files(files, order.borrows_variants ? 1 : 2 + configuration_.variant_count);
    Executor child{order.child, std::move(files[0]), executor.group};
    if (!order.borrows_variants) {
        child.group = forks_.begin(executor.group, files.subspan(1));
        child.group->attach(order.channel, files.subspan(1));
        add_group(child.group);
    }
    add_executor(std::move(child));
}

void Supervisor::obey(Executor& executor, const LendOrder& order, std::span<Descriptor> files) {
    expect_files(files, 1);
    loans_.lend(executor.group->variants, files[0].get(), order.may_hold_code);
}

void Supervisor::obey(Executor& executor, const KickOrder& order, std::span<Descriptor>) {
    const std::vector<Variant>& variants = executor.group->variants;
    for (size_t index = 0; index < variants.size(); ++index) {
        if ((order.variants & variant_bit(index)) != 0) variants[index].signal(kKickSignal);
    }
}

void Supervisor::obey(Executor& executor, const IdentifyOrder&, std::span<Descriptor>) {
    Answer identities{};
    std::ranges::transform(executor.group->variants, identities.variants.begin(), &Variant::id);
    answer(executor.socket.get(), identities);
}

void Supervisor::obey(Executor& executor, const JudgeOrder&, std::span<Descriptor> files) {
    expect_files(files, 1);
    const Judgement judgement = judge(files[0].get(), executor.id);
    files[0] = {};
    if (judgement != Judgement::Maps && judgement != Judgement::DetailedMaps) {
        answer(executor.socket.get(), {.judgement = judgement});
        return;
    }
    const Descriptor text =
        make_memory_file(describe_memory(executor.group->variants.front(), judgement == Judgement::DetailedMaps));
    answer(executor.socket.get(), {.judgement = judgement}, std::array{text.get()});
}

void Supervisor::obey(Executor& executor, const BindOrder& order, std::span<Descriptor>) {
    const int socket = listeners_.find(order);
    answer(executor.socket.get(), {}, {&socket, socket >= 0 ? 1U : 0U});
}

void Supervisor::obey(Executor&, const ListenOrder&, std::span<Descriptor> files) {
    expect_files(files, 1);
    if (listeners_.note_listening(files[0]))
        send_message(keeper_.get(), {bytes_of(Notice::Listens)}, std::array{files[0].get()}, MSG_DONTWAIT);
}

void Supervisor::obey(Executor& executor, const TraceOrder& order, std::span<Descriptor>) {
    reporter_.trace(order);
    answer(executor.socket.get(), {});
}

void Supervisor::obey(Executor& executor, const RefusalOrder& order, std::span<Descriptor>) {
    if (reporter_.refusal(executor.id, order)) ++status_.refusals;
    answer(executor.socket.get(), {});
}

void Supervisor::obey(Executor& executor, const AlarmOrder& order, std::span<Descriptor>) {
    raise(*executor.group, executor.id, order.alarm);
}

void Supervisor::obey(Executor&, const FailOrder& order, std::span<Descriptor>) { fail(order.message.data()); }

}  // namespace mvee::supervisor
