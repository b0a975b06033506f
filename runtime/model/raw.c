/* Raw IP and packet sockets. A conversation holds only payloads, so headers are added and taken off
 * here. A packet socket never receives. */
#include "model/peer.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

enum { USUAL_TTL = 64, WORD_BYTES = 4 };

static uint16_t checksum_of(const struct iphdr *header) {
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof *header / sizeof(uint16_t); i++)
        sum += ((const uint16_t *)header)[i];
    sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t) ~(sum + (sum >> 16));
}

void raw_deliver(struct socket *socket, const void *bytes, size_t len,
                 const struct envelope *envelope) {
    len = min(len, IP_MAXPACKET - sizeof(struct iphdr));
    struct iphdr header = {.version = IPVERSION,
                           .ihl = sizeof header / WORD_BYTES,
                           .tot_len = __builtin_bswap16(sizeof header + len),
                           .ttl = USUAL_TTL,
                           .protocol = (uint8_t)address_port(&socket->local),
                           .saddr = envelope->from.v4.sin_addr.s_addr,
                           .daddr = envelope->to.v4.sin_addr.s_addr};
    header.check = checksum_of(&header);
    struct iovec parts[] = {{&header, socket->family == AF_INET ? sizeof header : 0},
                            {(void *)bytes, len}};
    struct io io = {.parts = parts, .part_count = COUNT_OF(parts), .len = parts[0].iov_len + len};
    struct envelope portless = *envelope;
    address_set_port(&portless.from, 0);
    socket_deliver(socket, &io, io.len, &portless);
}

static bool skip(struct io *io, size_t len) {
    if (io_left(io) < len)
        return false;
    io->done += len;
    return true;
}

/* Moves past an IP header, and gives its protocol, or -1. */
static int skip_ip_header(struct io *io) {
    union {
        struct iphdr v4;
        struct ip6_hdr v6;
    } header = {0};
    struct io peek = *io;
    io_take(&peek, &header, min(io_left(io), sizeof header));
    if (header.v4.version == IPVERSION)
        return skip(io, (size_t)header.v4.ihl * WORD_BYTES) ? header.v4.protocol : -1;
    return header.v4.version == 6 && skip(io, sizeof header.v6) ? header.v6.ip6_nxt : -1;
}

long raw_write(struct socket *socket, struct io *io) {
    struct io payload = *io;
    int protocol = address_port(&socket->local);
    if (socket->family == AF_PACKET) {
        bool has_frame = socket->asked_type != SOCK_DGRAM;
        protocol = !has_frame || skip(&payload, ETHER_HDR_LEN) ? skip_ip_header(&payload) : -1;
    } else if (protocol == IPPROTO_RAW || socket_option(socket, IPPROTO_IP, IP_HDRINCL)) {
        protocol = skip_ip_header(&payload);
    }
    if (protocol == IPPROTO_UDP && skip(&payload, sizeof(struct udphdr)))
        peers_overhear(CHANNEL_UDP, 0, &payload);
    else if (protocol > 0)
        peers_overhear(CHANNEL_IP, (uint16_t)protocol, &payload);
    return (long)(io->done = io->len);
}
