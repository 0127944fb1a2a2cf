// The executor's end of the memory that it shares with the variants of one process.
#pragma once

#include <vector>

#include "monitor/base/descriptor.h"
#include "monitor/base/mapping.h"
#include "monitor/protocol/alarm.h"
#include "monitor/protocol/channel.h"

namespace mvee::executor {

class Channel {
public:
    // Appends the descriptors for the agents to `files`: the log, then each ring.
    Channel(size_t variant_count, std::vector<Descriptor>& files);

    size_t variant_count() const { return rings_.size(); }
    VariantSet everyone() const { return variant_bit(rings_.size()) - 1; }
    RequestRing& ring(size_t variant) const { return rings_[variant].as<RequestRing>(); }
    Log& log() const { return log_.as<Log>(); }

    template <typename Predicate>
    VariantSet those(Predicate predicate) const {
        VariantSet set = 0;
        for (size_t variant = 0; variant < rings_.size(); ++variant) {
            if (predicate(variant)) set |= variant_bit(variant);
        }
        return set;
    }

    void wake_variants() const;

private:
    Mapping log_;
    std::vector<Mapping> rings_;
};

}  // namespace mvee::executor
