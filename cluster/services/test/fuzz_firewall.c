// libFuzzer's entry to the firewall: each input is a saved table, a set of rules, a request, and a run of packets.
#include <unistd.h>

#include "../firewall/requests.h"
#include "../firewall/rules.h"
#include "../firewall/state.h"
#include "../firewall/tracking.h"

static const unsigned char pass_all[1 + 4 * FIELD_COUNT] = {1};
static const int64_t start_time = 1'000'000'000;
static struct span fuzzed;

// The build renames exit to this. No input may get here.
void leave_service([[maybe_unused]] int status) { abort(); }

// Takes the length from the header, as a fuzzer would seldom guess it.
static uint32_t length_of(struct span start) {
    if (start.size < 6) return start.size;
    return start.data[0] >> 4 == 4 ? big_endian(start.data + 2, 2) : 40 + big_endian(start.data + 4, 2);
}

// Each packet follows a byte of seconds to wait and a byte that gives its size.
static void track(struct span input) {
    int64_t time = start_time;
    struct span start;
    for (uint8_t step[2]; take_value(&input, step, sizeof step) && take_span(&input, step[1], &start);) {
        table_expire(time += 1000 * step[0]);
        struct packet packet;
        struct connection next;
        if (!packet_parse(start, length_of(start), &packet)) continue;
        const struct connection* known = table_find(&packet.tuple);
        const enum action action = judge(&packet, known, time, &next);
        if (action != DROP && !known && (packet.role == CONTINUES || packet.role == REPORTS)) abort();
        if (action == ORDER_FIRST || action == PASS_THEN_ORDER) table_put(&next);
    }
}

// Has the input executed as a request, and then read as the packets of a query.
static void execute_and_query(const struct mvee_request* request) {
    static struct buffer query;
    firewall_execute(&(struct mvee_request){fuzzed.data, fuzzed.size, start_time, request->random});
    firewall_execute(&(struct mvee_request){(const unsigned char[]){1, 2}, 2, start_time, request->random});
    query.size = 0;
    append(&query, (const unsigned char[]){1, 4}, 2);
    append(&query, &history.marks[history.latest % KEPT_MARKS], sizeof(struct mark));
    append(&query, fuzzed.data, fuzzed.size);
    if (!firewall_read(&(struct mvee_request){.data = query.data, .size = query.size})) abort();
}

// Replies need a message to belong to: this one holds an empty request.
static void serve(void) {
    static const uint32_t message[13] = {1, MVEE_RANDOM_SIZE + sizeof(uint32_t)};
    int ends[2];
    if (pipe(ends) != 0 || write(ends[1], message, sizeof message) < 0 || dup2(ends[0], STDIN_FILENO) < 0) abort();
    close(ends[0]);
    close(ends[1]);
    mvee_serve(&(struct mvee_service){.execute = execute_and_query});
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    fuzzed = (struct span){data, size};
    serve();
    table_expire(INT64_MAX);
    if (!rules_replace(fuzzed) && !rules_replace((struct span){pass_all, sizeof pass_all})) abort();
    track(fuzzed);
    table_expire(INT64_MAX);
    table_restore(fuzzed);
    table_expire(INT64_MAX);
    return 0;
}
