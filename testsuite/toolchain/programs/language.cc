// The corners of C++ that a reverse stack and a new heap must meet.
#include <array>
#include <coroutine>
#include <future>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "scenario.h"

namespace {

int destroyed = 0;

struct Witness {
    Witness() { memset(opaque(text.data()), 7, text.size()); }
    Witness(const Witness&) = delete;
    Witness& operator=(const Witness&) = delete;
    ~Witness() { destroyed += is_filled(text.data(), 7, text.size()); }
    std::array<char, 3000> text;
};

APART void throw_from(int depth) {
    const Witness witness;
    if (depth == 0) throw std::runtime_error(std::string(100, 'x'));
    throw_from(depth - 1);
}

void exceptions() {
    const Witness outlasting;
    size_t caught = 0;
    for (int i = 0; i < 2000; ++i) {
        try {
            throw_from(3);
        } catch (const std::exception& error) {
            caught += strlen(error.what());
        }
    }
    CHECK(caught == 200000 && destroyed == 8000 && is_filled(outlasting.text.data(), 7, outlasting.text.size()));
}

void library_threads() {
    auto result = std::async(std::launch::async, [] {
        std::map<std::string, std::vector<int>> table;
        for (int i = 0; i < 5000; ++i) table[std::to_string(i % 100)].push_back(i);
        return table;
    });
    CHECK(result.get().at("42").size() == 50);
}

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};

Task suspend_once() {
    const Witness witness;
    co_await std::suspend_always();
}

void coroutines() {
    suspend_once().handle.resume();
    CHECK(destroyed == 1);
}

void aligned_new() {
    struct alignas(512) Wide {
        char byte;
    };
    const auto wide = std::make_unique<Wide>();
    CHECK(reinterpret_cast<uintptr_t>(opaque(wide.get())) % 512 == 0);
}

std::string order;
const size_t first = (order += "1").size();
const size_t second = (order += "2").size();

void constructors() { CHECK(order == "12" && first < second); }

}  // namespace

int main(int argc, char** argv) {
    static const scenario scenarios[] = {SCENARIO(exceptions), SCENARIO(library_threads), SCENARIO(coroutines),
                                         SCENARIO(aligned_new), SCENARIO(constructors)};
    return RUN_SCENARIO(argv[argc > 0], scenarios);
}
