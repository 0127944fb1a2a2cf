// Writes a recording. All executors send their records through one socket, which puts them in order.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "monitor/log/record_file.h"

namespace mvee::supervisor {

class Recorder {
public:
    Recorder(Descriptor file, Descriptor socket, const log::Beginning& beginning);

    int socket() const { return socket_.get(); }
    bool has_unwritten() const { return writer_ && writer_->has_unwritten(); }

    // Returns false once no executor is left to send anything.
    bool take_records();
    void add(const log::Record& record);
    void flush();
    void finish(const log::Outcome& outcome);

private:
    uint32_t save_file(int fd);
    // A full disk ends the recording, and not the program.
    template <typename Action>
    void attempt(Action action);

    Descriptor socket_;
    std::optional<log::RecordWriter> writer_;
    std::map<std::tuple<dev_t, ino_t, off_t, time_t, long>, uint32_t> saved_files_;
    uint32_t file_count_ = 0;
};

}  // namespace mvee::supervisor
