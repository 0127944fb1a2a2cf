#include "monitor/executor/channel.h"

#include <fcntl.h>

#include "monitor/executor/limits.h"
#include "monitor/protocol/supervisor_messages.h"
#include "monitor/protocol/waiting.h"

namespace mvee::executor {
namespace {

Mapping share(size_t size, int extra_seals, std::vector<Descriptor>& files) {
    const int fd = checked(memfd_create(kChannelName, MFD_CLOEXEC | MFD_ALLOW_SEALING), "cannot create shared memory");
    files.emplace_back(fd);
    checked(ftruncate(fd, size), "cannot size shared memory");
    Mapping mapping(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    checked(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | extra_seals), "cannot seal memory");
    return mapping;
}

}  // namespace

Channel::Channel(size_t variant_count, std::vector<Descriptor>& files) {
    const RaisedLimit file_size(RLIMIT_FSIZE);
    log_ = share(sizeof(Log), F_SEAL_FUTURE_WRITE, files);
    for (size_t variant = 0; variant < variant_count; ++variant) rings_.push_back(share(sizeof(RequestRing), 0, files));
}

void Channel::wake_variants() const {
    for (const Mapping& ring : rings_) wake_sleeper(ring.as<RequestRing>().variant_sleeps);
}

}  // namespace mvee::executor
