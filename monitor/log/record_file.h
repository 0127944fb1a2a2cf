// A recording on disk: a header, then blocks of records, each compressed and checksummed by itself.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "monitor/base/messages.h"
#include "monitor/log/records.h"

namespace mvee::log {

struct Record {
    RecordKind kind;
    uint64_t channel;
    std::span<const uint32_t> files;
    Bytes payload;
};

class RecordWriter {
public:
    // All of these throw std::system_error if the file takes no more.
    explicit RecordWriter(Descriptor file);
    void add(const Record& record);
    void flush();

    bool has_unwritten() const { return !block_.empty(); }

private:
    void write(Bytes bytes);

    Descriptor file_;
    std::vector<std::byte> block_, packed_;
    uint64_t block_count_ = 0;
};

class RecordReader {
public:
    // Both throw Failure for a damaged file.
    explicit RecordReader(int fd);
    // The record lasts until the next call. Nothing at the end, or where the file was cut short.
    std::optional<Record> next();

private:
    bool read(void* to, size_t size);
    bool read_block();

    int fd_;
    uint64_t offset_ = 0, block_count_ = 0;
    std::vector<std::byte> block_, packed_;
    size_t used_ = 0;
};

}  // namespace mvee::log
