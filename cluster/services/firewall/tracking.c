#include "tracking.h"

#include <netinet/in.h>

#include "rules.h"

// How far beyond the answering end's sequence number the opener may acknowledge, to show that it has heard it.
enum { PROOF_WINDOW = 1 << 17 };
enum { BOTH_ENDS = 3 };

static bool has_ended(const struct connection* connection) {
    return connection->phase == CLOSED || connection->phase == RESET;
}

static enum phase phase_after_fins(const struct connection* connection) {
    if (connection->finished == BOTH_ENDS) return CLOSED;
    return connection->finished ? HALF_CLOSED : ESTABLISHED;
}

static void follow_tcp(const struct packet* packet, struct connection* connection) {
    const bool proven = connection->contact == PROVEN;
    if (packet->tcp_flags & TCP_RST) {
        if (connection->phase != RESET) connection->resetter = packet->sender;
        connection->phase = RESET;
        return;
    }
    // A reset was forged or stale if the end that seemed to send it goes on.
    if (connection->phase == RESET && (!proven || packet->sender != connection->resetter)) return;
    if (packet->tcp_flags & TCP_FIN) connection->finished |= 1 << packet->sender;
    if (!proven && packet->sender != connection->opener) {
        connection->answer_sequence = packet->sequence;
    } else if (connection->contact == ANSWERED && packet->acknowledged - connection->answer_sequence <= PROOF_WINDOW) {
        connection->contact = PROVEN;
    }
    if (connection->contact == PROVEN) connection->phase = phase_after_fins(connection);
}

static enum action follow(const struct packet* packet, const struct connection* known, int64_t time,
                          struct connection* next) {
    *next = *known;
    if (packet->sender != known->opener && known->contact == UNANSWERED) next->contact = ANSWERED;
    const bool renewing = table_wants_renewal(known, time);
    if (packet->tuple.protocol == IPPROTO_TCP) {
        follow_tcp(packet, next);
    } else if (renewing && known->contact != UNANSWERED) {
        next->phase = STREAM;
    }
    if (renewing || next->phase != known->phase) next->renewed = time;
    // While a connection opens, the packets before this one may not have been ordered yet.
    return known->phase == OPENING || memcmp(next, known, sizeof *next) != 0 ? PASS_THEN_ORDER : PASS;
}

static enum action open_connection(const struct packet* packet, const struct connection* known, int64_t time,
                                   struct connection* next) {
    if (!rules_pass(packet, false)) return DROP;
    if (known && !has_ended(known)) {
        // It changes nothing, unless the end of the old connection is on its way through the order.
        *next = *known;
        return ORDER_FIRST;
    }
    *next = (struct connection){.tuple = packet->tuple,
                                .renewed = time,
                                .phase = packet->tuple.protocol == IPPROTO_TCP ? OPENING : EXCHANGE,
                                .opener = packet->sender};
    return known || table_has_room() ? ORDER_FIRST : DROP;
}

enum action judge(const struct packet* packet, const struct connection* known, int64_t time, struct connection* next) {
    if (packet->role == UNTRACKED) return rules_pass(packet, false) ? PASS : DROP;
    if (packet->role == OPENS || (packet->role == MAY_OPEN && !known)) {
        return open_connection(packet, known, time, next);
    }
    if (!known) return DROP;
    if (packet->role == REPORTS) return rules_pass(packet, true) ? PASS : DROP;
    const bool established = known->contact != UNANSWERED || packet->sender != known->opener;
    return rules_pass(packet, established) ? follow(packet, known, time, next) : DROP;
}
