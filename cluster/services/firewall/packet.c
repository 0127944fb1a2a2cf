#include "packet.h"

#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>

enum { IPV4_SIZE = 20, IPV6_SIZE = 40, TCP_SIZE = 20, ADDRESS_SIZE = 16 };
// Every ICMP error quotes this much of the transport header.
enum { TRANSPORT_START = 8 };
// Above every port, so that an echo's two ends never look alike.
enum { ECHO_ASKER = 1 << 16 };

static const unsigned char mapped_prefix[12] = {[10] = 0xff, 0xff};

struct network {
    struct endpoint source;
    struct endpoint destination;
    unsigned version;
    uint8_t protocol;
    uint32_t length;  // as the header gives it
    bool fragmented;
};

static bool options_are_harmless(struct span options) {
    uint8_t type = 0;
    while (take_value(&options, &type, 1) && type != IPOPT_END) {
        if (type == IPOPT_NOOP) continue;
        uint8_t size = 0;
        struct span value;
        if (!take_value(&options, &size, 1) || size < 2 || !take_span(&options, size - 2, &value)) return false;
        if (type == IPOPT_LSRR || type == IPOPT_SSRR) return false;
    }
    return true;
}

static void map_address(struct endpoint* end, const unsigned char* ipv4) {
    memcpy(end->address, mapped_prefix, sizeof mapped_prefix);
    memcpy(end->address + sizeof mapped_prefix, ipv4, 4);
}

static bool take_ipv4(struct span* rest, struct network* network) {
    const size_t size = 4 * (rest->data[0] & 0xf);
    struct span header;
    if (size < IPV4_SIZE || !take_span(rest, size, &header)) return false;
    const uint16_t fragment = big_endian(header.data + 6, 2);
    network->length = big_endian(header.data + 2, 2);
    network->fragmented = fragment & IP_MF;
    network->protocol = header.data[9];
    map_address(&network->source, header.data + 12);
    map_address(&network->destination, header.data + 16);
    return !(fragment & IP_OFFMASK) && network->protocol != IPPROTO_ICMPV6 &&
           options_are_harmless((struct span){header.data + IPV4_SIZE, size - IPV4_SIZE});
}

static bool take_extensions(struct span* rest, struct network* network) {
    for (bool first = true;; first = false) {
        const uint8_t type = network->protocol;
        if (type != IPPROTO_HOPOPTS && type != IPPROTO_DSTOPTS && type != IPPROTO_ROUTING && type != IPPROTO_FRAGMENT) {
            return true;
        }
        struct span header;
        struct span more;
        if (!take_span(rest, 8, &header) || (type == IPPROTO_HOPOPTS && !first)) return false;
        if (type == IPPROTO_FRAGMENT) {
            network->fragmented = true;
            if (big_endian(header.data + 2, 2) >> 3 != 0) return false;
        } else if (!take_span(rest, 8 * header.data[1], &more)) {
            return false;
        }
        // With segments left, the destination that the rules would see is not the last one.
        if (type == IPPROTO_ROUTING && header.data[3] != 0) return false;
        network->protocol = header.data[0];
    }
}

static bool take_ipv6(struct span* rest, struct network* network) {
    struct span header;
    if (!take_span(rest, IPV6_SIZE, &header)) return false;
    const uint32_t payload = big_endian(header.data + 4, 2);
    network->length = payload == 0 ? 0 : IPV6_SIZE + payload;
    network->protocol = header.data[6];
    memcpy(network->source.address, header.data + 8, ADDRESS_SIZE);
    memcpy(network->destination.address, header.data + 24, ADDRESS_SIZE);
    // A mapped address would match the rules and connections of IPv4.
    return memcmp(network->source.address, mapped_prefix, sizeof mapped_prefix) != 0 &&
           memcmp(network->destination.address, mapped_prefix, sizeof mapped_prefix) != 0 &&
           take_extensions(rest, network) && network->protocol != IPPROTO_ICMP;
}

// Leaves the rest at the transport header.
static bool take_network(struct span* rest, struct network* network) {
    *network = (struct network){.version = rest->size > 0 ? rest->data[0] >> 4 : 0};
    return network->version == 4 ? take_ipv4(rest, network) : network->version == 6 && take_ipv6(rest, network);
}

static bool has_ports(uint8_t protocol) {
    return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP || protocol == IPPROTO_DCCP ||
           protocol == IPPROTO_UDPLITE;
}

static bool is_icmp(uint8_t protocol) { return protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6; }

static enum role icmp_role(unsigned version, uint8_t type) {
    if (type == (version == 4 ? ICMP_ECHO : ICMP6_ECHO_REQUEST)) return MAY_OPEN;
    if (type == (version == 4 ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY)) return CONTINUES;
    if (version == 6) return type & ICMP6_INFOMSG_MASK ? UNTRACKED : REPORTS;
    return type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED || type == ICMP_PARAMETERPROB ? REPORTS : UNTRACKED;
}

// Sets the tuple, the sender and the role, but for what TCP's flags add.
static bool identify(struct network* network, struct span transport, struct packet* packet) {
    packet->role = MAY_OPEN;
    if (has_ports(network->protocol)) {
        if (transport.size < TRANSPORT_START) return false;
        network->source.port = big_endian(transport.data, 2);
        network->destination.port = big_endian(transport.data + 2, 2);
    } else if (is_icmp(network->protocol)) {
        if (transport.size < TRANSPORT_START) return false;
        packet->role = icmp_role(network->version, transport.data[0]);
        const uint32_t asker = ECHO_ASKER | big_endian(transport.data + 4, 2);
        if (packet->role == MAY_OPEN) network->source.port = asker;
        if (packet->role == CONTINUES) network->destination.port = asker;
    }
    const int order = memcmp(&network->source, &network->destination, sizeof(struct endpoint));
    packet->sender = order > 0;
    packet->tuple.ends[packet->sender] = network->source;
    packet->tuple.ends[!packet->sender] = network->destination;
    packet->tuple.protocol = network->protocol;
    return order != 0;
}

static bool parse_tcp(struct span header, uint32_t length, struct packet* packet) {
    if (header.size < TCP_SIZE) return false;
    const uint32_t size = 4 * (header.data[12] >> 4);
    const uint8_t flags = header.data[13] & (TCP_FIN | TCP_SYN | TCP_RST | TCP_ACK);
    packet->tcp_flags = flags;
    packet->sequence = big_endian(header.data + 4, 4);
    packet->acknowledged = big_endian(header.data + 8, 4);
    packet->role = flags == TCP_SYN ? OPENS : CONTINUES;
    const int events = __builtin_popcount(flags & ~TCP_ACK);
    return size >= TCP_SIZE && size <= length && events <= 1 && flags != 0 && flags != TCP_FIN;
}

// An error goes back to the sender of the packet that it quotes, which may be the first fragment of several.
static bool parse_error(struct span message, const struct network* outer, struct packet* packet) {
    struct span header;
    struct network quoted;
    const bool valid = take_span(&message, TRANSPORT_START, &header) && take_network(&message, &quoted) &&
                       identify(&quoted, message, packet) && (packet->role == MAY_OPEN || packet->role == CONTINUES);
    packet->role = REPORTS;
    return valid && memcmp(quoted.source.address, outer->destination.address, ADDRESS_SIZE) == 0;
}

// The kernel writes 0 in a 16-bit length when it has joined more segments than fit.
static bool is_length(uint32_t declared, uint32_t length) {
    return declared == length || (declared == 0 && length > UINT16_MAX);
}

bool packet_parse(struct span start, uint32_t length, struct packet* packet) {
    *packet = (struct packet){};
    struct span transport = start;
    struct network network;
    if (start.size > length || !take_network(&transport, &network) || network.fragmented) return false;
    if (!is_length(network.length, length) || !identify(&network, transport, packet)) return false;

    packet->fields[PROTOCOL] = network.protocol;
    packet->fields[SOURCE] = big_endian(network.source.address, ADDRESS_SIZE);
    packet->fields[DESTINATION] = big_endian(network.destination.address, ADDRESS_SIZE);
    if (is_icmp(network.protocol)) {
        packet->fields[DESTINATION_PORT] = transport.data[0];
        return packet->role != REPORTS || parse_error(transport, &network, packet);
    }
    packet->fields[SOURCE_PORT] = network.source.port;
    packet->fields[DESTINATION_PORT] = network.destination.port;
    const uint32_t transport_length = length - (start.size - transport.size);
    if (network.protocol == IPPROTO_TCP) return parse_tcp(transport, transport_length, packet);
    return network.protocol != IPPROTO_UDP || is_length(big_endian(transport.data + 4, 2), transport_length);
}
