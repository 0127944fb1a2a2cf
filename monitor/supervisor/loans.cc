#include "monitor/supervisor/loans.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <algorithm>

#include "monitor/base/files.h"
#include "monitor/base/mapping.h"
#include "monitor/x86_64/supervisor/patch_plan.h"
#include "monitor/x86_64/supervisor/site_scan.h"

namespace mvee::supervisor {
namespace {

constexpr size_t kMaxCodeFiles = 512;
constexpr size_t kMaxPatchesPerFile = 1024;

Descriptor reopen_for_reading(int fd) {
    if (Descriptor file{open(link_to(fd).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)}) return file;
    // Its mode no longer lets anybody open it.
    const Descriptor copy = make_memory_file({});
    for (off_t offset = 0; checked(sendfile(copy.get(), fd, &offset, kGiB), "cannot copy a file to map") > 0;) {
    }
    return Descriptor(checked(open(link_to(copy.get()).c_str(), O_RDONLY | O_CLOEXEC), "cannot open a file to map"));
}

}  // namespace

uint32_t Loans::study(int fd, uint64_t start) {
    struct stat status{};
    if (fstat(fd, &status) != 0 || static_cast<uint64_t>(status.st_size) <= start) return 0;
    const Identity identity{status.st_dev,         status.st_ino,          status.st_size,
                            status.st_ctim.tv_sec, status.st_ctim.tv_nsec, start};
    if (const auto known = numbers_.find(identity); known != numbers_.end()) return known->second;

    if (code_files_.size() == kMaxCodeFiles) {
        const uint32_t oldest = code_files_.extract(code_files_.begin()).key();
        std::erase_if(numbers_, [&](const auto& entry) { return entry.second == oldest; });
    }
    // Its own description, so that keeping it keeps none of the program's locks.
    CodeFile code{reopen_for_reading(fd), {}, {}};
    const Mapping contents(status.st_size, PROT_READ, MAP_PRIVATE, code.file.get());
    code.sites = find_sites({contents.data() + start, contents.size() - start});
    if (code.sites.size() > kMaxSites) throw Failure("too many instructions to emulate in " + read_link(link_to(fd)));
    for (Site& site : code.sites) site.file_offset += start;
    code_files_.emplace(++last_number_, std::move(code));
    return numbers_[identity] = last_number_;
}

void Loans::lend(std::span<const Variant> variants, int fd, bool may_hold_code, uint64_t start) {
    Descriptor reopened;
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY) {
        reopened = reopen_for_reading(fd);
        fd = reopened.get();
    }
    Loan loan;
    loan.code_file = may_hold_code ? study(fd, start) : 0;
    loan.site_count = 0;
    if (loan.code_file != 0) {
        const std::vector<Site>& sites = code_files_.at(loan.code_file).sites;
        loan.site_count = sites.size();
        std::ranges::copy(sites, loan.sites.begin());
    }
    const Bytes message = bytes_of(loan).first(offsetof(Loan, sites) + loan.site_count * sizeof(Site));
    for (const Variant& variant : variants) variant.send(message, std::array{fd});
}

int Loans::find_code(ino_t inode) const {
    const auto found = std::ranges::find(numbers_, inode, [](const auto& entry) { return std::get<1>(entry.first); });
    return found == numbers_.end() ? -1 : code_files_.at(found->second).file.get();
}

Patch Loans::plan_patch(const PatchRequest& request) {
    const auto found = code_files_.find(request.code_file);
    if (found == code_files_.end() || request.file_offset < kPatchContext) return {};
    CodeFile& code = found->second;
    if (const auto known = code.patches.find(request.file_offset); known != code.patches.end()) return known->second;

    std::array<std::byte, kPatchContext + 2> bytes{};
    const bool is_whole =
        pread(code.file.get(), bytes.data(), bytes.size(), request.file_offset - kPatchContext) == ssize(bytes);
    const Patch patch = is_whole ? supervisor::plan_patch(bytes) : Patch{};
    if (code.patches.size() < kMaxPatchesPerFile) code.patches.emplace(request.file_offset, patch);
    return patch;
}

}  // namespace mvee::supervisor
