#include "monitor/log/record_file.h"

#include <fmt/format.h>
#include <xxhash.h>
#include <zstd.h>

#include <cstring>
#include <memory>

#include "monitor/base/failure.h"

namespace mvee::log {
namespace {

constexpr size_t kBlockSize = 256 * kKiB;
constexpr size_t kMaxBlockSize = kMiB;
constexpr int kCompressionLevel = -1;

struct FileHeader {
    std::array<char, 12> magic{"mvee record"};
    uint32_t version = kFormatVersion;
};

// Its own checksum tells a damaged size from a file that ends early. Both count the block's place in the file.
struct BlockHeader {
    uint32_t packed_size, size;
    uint64_t contents_checksum, own_checksum;

    uint64_t checksum(uint64_t index) const {
        return XXH3_64bits_withSeed(this, offsetof(BlockHeader, own_checksum), index);
    }
};

}  // namespace

RecordWriter::RecordWriter(Descriptor file) : file_(std::move(file)) { write(bytes_of(FileHeader{})); }

void RecordWriter::write(Bytes bytes) {
    while (!bytes.empty()) {
        bytes = bytes.subspan(checked(::write(file_.get(), bytes.data(), bytes.size()), "cannot write the recording"));
    }
}

void RecordWriter::add(const Record& record) {
    const RecordHeader header{record.kind, static_cast<uint16_t>(record.files.size()),
                              static_cast<uint32_t>(record.payload.size()), record.channel};
    for (const Bytes part : {bytes_of(header), std::as_bytes(record.files), record.payload}) {
        block_.insert(block_.end(), part.begin(), part.end());
        block_.resize(align_up(block_.size(), 8));
    }
    if (block_.size() >= kBlockSize) flush();
}

void RecordWriter::flush() {
    static const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    if (block_.empty()) return;
    packed_.resize(std::max(packed_.size(), sizeof(BlockHeader) + ZSTD_compressBound(block_.size())));
    std::byte* const contents = packed_.data() + sizeof(BlockHeader);
    const size_t size = ZSTD_compressCCtx(context.get(), contents, packed_.size() - sizeof(BlockHeader), block_.data(),
                                          block_.size(), kCompressionLevel);
    if (ZSTD_isError(size) != 0)
        throw std::system_error(ENOMEM, std::generic_category(), "cannot compress the recording");
    BlockHeader header{static_cast<uint32_t>(size), static_cast<uint32_t>(block_.size()), XXH3_64bits(contents, size),
                       0};
    header.own_checksum = header.checksum(block_count_++);
    std::memcpy(packed_.data(), &header, sizeof header);
    block_.clear();
    write(Bytes(packed_).first(sizeof header + size));
}

RecordReader::RecordReader(int fd) : fd_(fd) {
    FileHeader header;
    if (!read(&header, sizeof header) || header.magic != FileHeader{}.magic) throw Failure("it is not a recording");
    if (header.version != kFormatVersion) {
        throw Failure(fmt::format("it has format {}, and this mvee reads format {}", header.version, kFormatVersion));
    }
}

bool RecordReader::read(void* to, size_t size) {
    const ssize_t done = pread(fd_, to, size, static_cast<off_t>(offset_));
    if (done < 0) throw Failure(std::strerror(errno));
    offset_ += done;
    return static_cast<size_t>(done) == size;
}

bool RecordReader::read_block() {
    const Failure damage(fmt::format("it is damaged in the block at byte {}", offset_));
    BlockHeader header{};
    if (!read(&header, sizeof header)) return false;
    if (header.own_checksum != header.checksum(block_count_++) || header.size > kMaxBlockSize ||
        header.packed_size > ZSTD_compressBound(kMaxBlockSize)) {
        throw Failure(damage);
    }
    packed_.resize(header.packed_size);
    if (!read(packed_.data(), packed_.size())) return false;
    block_.resize(header.size);
    used_ = 0;
    if (XXH3_64bits(packed_.data(), packed_.size()) != header.contents_checksum ||
        ZSTD_decompress(block_.data(), block_.size(), packed_.data(), packed_.size()) != block_.size()) {
        throw Failure(damage);
    }
    return true;
}

std::optional<Record> RecordReader::next() {
    while (used_ == block_.size()) {
        if (!read_block()) return std::nullopt;
    }
    const auto take = [&](size_t size) {
        if (align_up(size, 8) > block_.size() - used_) throw Failure("it has a damaged record");
        return block_.data() + std::exchange(used_, used_ + align_up(size, 8));
    };
    const auto& header = *reinterpret_cast<const RecordHeader*>(take(sizeof(RecordHeader)));
    const auto* files = reinterpret_cast<const uint32_t*>(take(header.file_count * sizeof(uint32_t)));
    return Record{
        header.kind, header.channel, {files, header.file_count}, {take(header.payload_size), header.payload_size}};
}

}  // namespace mvee::log
