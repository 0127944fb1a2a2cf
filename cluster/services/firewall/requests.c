#include "requests.h"

#include "rules.h"
#include "state.h"
#include "tracking.h"

enum { VERSION = 1, MAX_QUERY_PACKETS = 1024 };
enum kind : uint8_t { MALFORMED, LOAD_RULES, MAKE_MARK, ORDER_PACKET, QUERY_PACKETS };

// The forwarder reads no packet. This tells it which ones to keep in order, and which to order only once.
struct verdict {
    enum action action;
    uint8_t tcp_flags;
    unsigned char flow[6];
};

static enum kind take_kind(struct span* body) {
    uint8_t start[2];
    return take_value(body, start, sizeof start) && start[0] == VERSION ? start[1] : MALFORMED;
}

static bool take_packet(struct span* body, struct packet* packet, bool* valid) {
    uint32_t length = 0;
    struct span start;
    if (!take_value(body, &length, sizeof length) || !take_counted(body, &start)) return false;
    *valid = packet_parse(start, length, packet);
    return true;
}

static uint64_t random_of(const struct mvee_request* request) {
    uint64_t value = 0;
    memcpy(&value, request->random, sizeof value);
    return value;
}

static void load_rules(struct span body) {
    if (!rules_replace(body)) return;
    history.rules_born = history.latest + 1;
    const uint32_t count = rules_count();
    mvee_reply(&count, sizeof count);
}

static void make_mark(const struct mvee_request* request) {
    struct mark* mark = &history.marks[++history.latest % KEPT_MARKS];
    *mark = (struct mark){history.latest, request->time, random_of(request)};
    mvee_reply(mark, sizeof *mark);
    uint32_t counts[1 + PHASE_COUNT] = {rules_count()};
    for (int phase = 0; phase < PHASE_COUNT; phase++) counts[1 + phase] = table_count(phase);
    mvee_reply(counts, sizeof counts);
}

static void order_packet(struct span body, int64_t time) {
    struct packet packet;
    struct connection next;
    bool valid = false;
    if (!take_packet(&body, &packet, &valid)) return;
    const enum action action = valid ? judge(&packet, table_find(&packet.tuple), time, &next) : DROP;
    if (action == ORDER_FIRST || action == PASS_THEN_ORDER) {
        if (next.born == 0) next.born = history.latest + 1;
        table_put(&next);
    }
    mvee_reply(&(enum action){action == DROP ? DROP : PASS}, sizeof action);
}

// What is younger than the mark may belong to a block on trial, so no packet passes on its strength.
static struct verdict query_packet(const struct packet* packet, const struct mark* mark) {
    const struct connection* known = table_find(&packet->tuple);
    struct connection next;
    struct verdict verdict = {.action = ORDER_FIRST, .tcp_flags = packet->tcp_flags};
    if (history.rules_born <= mark->number && (!known || known->born <= mark->number)) {
        verdict.action = judge(packet, known, mark->time, &next);
    }
    const uint64_t flow = table_hash(&packet->tuple) ^ packet->sender;
    memcpy(verdict.flow, &flow, sizeof verdict.flow);
    return verdict;
}

bool firewall_read(const struct mvee_request* request) {
    struct span body = {request->data, request->size};
    struct mark mark;
    if (take_kind(&body) != QUERY_PACKETS || !take_value(&body, &mark, sizeof mark)) return false;
    if (mark.number == 0 || memcmp(&mark, &history.marks[mark.number % KEPT_MARKS], sizeof mark) != 0) return false;
    struct packet packet;
    bool valid = false;
    for (int count = 0; count < MAX_QUERY_PACKETS && take_packet(&body, &packet, &valid); count++) {
        const struct verdict verdict = valid ? query_packet(&packet, &mark) : (struct verdict){.action = DROP};
        mvee_reply(&verdict, sizeof verdict);
    }
    return true;
}

void firewall_execute(const struct mvee_request* request) {
    if (table_seed == 0) table_seed = random_of(request) | 1;
    table_expire(request->time);
    struct span body = {request->data, request->size};
    switch (take_kind(&body)) {
        case LOAD_RULES: load_rules(body); break;
        case MAKE_MARK: make_mark(request); break;
        case ORDER_PACKET: order_packet(body, request->time); break;
        default: break;
    }
}
