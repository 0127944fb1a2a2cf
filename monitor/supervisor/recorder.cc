#include "monitor/supervisor/recorder.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "monitor/base/failure.h"
#include "monitor/base/files.h"
#include "monitor/report/text.h"

namespace mvee::supervisor {
namespace {

constexpr size_t kMaxRememberedFiles = 4096;
// The socket holds fewer, so this many are all that was there. More would let a busy program starve other work.
constexpr size_t kRecordsAtOnce = 4096;

}  // namespace

template <typename Action>
void Recorder::attempt(Action action) try {
    action();
} catch (const std::system_error& error) {
    writer_.reset();
    report::say(std::string(error.what()) + "; the program goes on, and the recording ends here");
}

Recorder::Recorder(Descriptor file, Descriptor socket, const log::Beginning& beginning) : socket_(std::move(socket)) {
    attempt([&] { writer_.emplace(std::move(file)); });
    add({log::RecordKind::Begin, 0, {}, bytes_of(beginning)});
}

void Recorder::add(const log::Record& record) {
    attempt([&] {
        if (writer_) writer_->add(record);
    });
}

void Recorder::flush() {
    attempt([&] {
        if (writer_) writer_->flush();
    });
}

uint32_t Recorder::save_file(int fd) {
    struct stat status{};
    fstat(fd, &status);
    if (saved_files_.size() == kMaxRememberedFiles) saved_files_.clear();
    const auto [entry, is_new] = saved_files_.try_emplace(
        {status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec}, file_count_);
    if (!is_new) return entry->second;

    const std::string name = read_link(link_to(fd));
    add({log::RecordKind::FileName, 0, {}, std::as_bytes(std::span(name))});
    std::array<std::byte, log::kMaxChunkSize> part;
    ssize_t size = 0;
    for (off_t offset = 0;
         writer_ && offset < status.st_size && (size = pread(fd, part.data(), part.size(), offset)) > 0;
         offset += size) {
        add({log::RecordKind::FileData, 0, {}, Bytes(part).first(size)});
    }
    return file_count_++;
}

bool Recorder::take_records() {
    alignas(8) std::array<std::byte, sizeof(log::RecordHeader) + sizeof(log::Milestone) + log::kMaxChunkSize> buffer;
    for (size_t count = 0; count < kRecordsAtOnce; ++count) {
        std::vector<Descriptor> files;
        const ssize_t size = receive_message(socket_.get(), buffer, files, MSG_DONTWAIT);
        if (size < static_cast<ssize_t>(sizeof(log::RecordHeader))) return size != 0;
        std::vector<uint32_t> numbers;
        numbers.reserve(files.size());
        for (const Descriptor& file : files) numbers.push_back(save_file(file.get()));
        const auto& header = *reinterpret_cast<const log::RecordHeader*>(buffer.data());
        add({header.kind, header.channel, numbers, Bytes(buffer).first(size).subspan(sizeof header)});
    }
    return true;
}

void Recorder::finish(const log::Outcome& outcome) {
    add({log::RecordKind::Outcome, 0, {}, bytes_of(outcome)});
    flush();
}

}  // namespace mvee::supervisor
