// Sends whose result the first variant already has, and which wait for the others to ask for them too.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "monitor/base/descriptor.h"
#include "monitor/syscalls/request_view.h"

namespace mvee::executor {

class HeldSends {
public:
    bool empty() const { return sends_.empty(); }

    bool has_any_for(int socket) const { return std::ranges::find(sends_, socket, &Send::socket) != sends_.end(); }

    // `end` is where the request ends in the stream.
    void add(const syscalls::RequestView& request, uint64_t end);
    void release(uint64_t agreed);

    // The program closes a file. Returns false if a send still needs it, and there is no room to keep it open.
    bool detach_file(int fd);

private:
    struct Send {
        uint64_t end;
        uint16_t number;
        int socket;
        int detail;      // Flags, an option or a file.
        int64_t offset;  // In `data_` or in the file, or the option's value.
        size_t size;
        Descriptor kept_file;
    };

    long attempt(const Send& send) const;
    void complete(Send& send) const;

    std::deque<Send> sends_;
    std::vector<std::byte> data_;
    size_t released_data_ = 0;
};

}  // namespace mvee::executor
