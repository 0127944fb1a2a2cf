// What the firewall knows of a packet, read from its first bytes.
#ifndef MVEE_FIREWALL_PACKET_H
#define MVEE_FIREWALL_PACKET_H

#include "../bytes.h"

enum { TCP_FIN = 0x01, TCP_SYN = 0x02, TCP_RST = 0x04, TCP_ACK = 0x10 };

struct endpoint {
    unsigned char address[16];  // IPv4 is mapped to ::ffff:0:0/96
    uint32_t port;
};

// Names a connection, and is the same in both directions: the lesser end comes first.
struct tuple {
    struct endpoint ends[2];
    uint32_t protocol;
};

// What rules can test. An ICMP type stands in for the destination port.
enum field { PROTOCOL, SOURCE, SOURCE_PORT, DESTINATION, DESTINATION_PORT, FIELD_COUNT };
typedef unsigned __int128 field_value;

enum role {
    UNTRACKED,  // has no connection: ICMP other than echoes and errors
    OPENS,      // always asks for a new connection: a SYN
    MAY_OPEN,   // opens a connection unless it has one
    CONTINUES,  // needs a connection
    REPORTS,    // an ICMP error; the tuple and the sender are those of the packet that it quotes
};

struct packet {
    field_value fields[FIELD_COUNT];
    struct tuple tuple;
    unsigned sender;  // an index into tuple.ends
    enum role role;
    uint8_t tcp_flags;
    uint32_t sequence;
    uint32_t acknowledged;
};

// Reads the start of a packet whose whole length is given. Returns false for one that must never pass: it is
// malformed, a fragment or routed by its source, or its headers go on beyond these bytes.
bool packet_parse(struct span start, uint32_t length, struct packet* packet);

static inline field_value big_endian(const unsigned char* bytes, size_t size) {
    field_value value = 0;
    for (size_t index = 0; index < size; index++) value = value << 8 | bytes[index];
    return value;
}

#endif
