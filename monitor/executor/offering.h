// Decides what to offer the variants in advance, and when an offer stops being true.
#pragma once

#include "monitor/executor/call.h"
#include "monitor/protocol/offers.h"

namespace mvee::executor {

class Offering {
public:
    // Returns false for a request that takes up no offer, and so must be served.
    bool settle_claim(const syscalls::RequestView& request);

    // For new variants.
    void forget_offers() { offers_ = {}; }

    void withdraw_before(const Call& call);
    void offer_after(const Call& call, long result);

private:
    void withdraw(Withdrawal what, int fd = 0);
    void publish(const Offer& offer, std::span<std::byte> payload);
    void offer_socket(int fd, bool has_input);
    void offer_file(int fd, const struct stat& status);

    Offers offers_;
    bool has_socket_offers_ = false, has_file_offers_ = false;
    bool has_unusual_sockets_ = false;
};

}  // namespace mvee::executor
