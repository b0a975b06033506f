/* From a captured frame to the TCP segment or UDP datagram inside it. */
#pragma once

#include "talk/endpoint.h"

/* Numbers of link types, as capture files have them. */
enum link_type {
    LINK_NULL = 0,
    LINK_ETHERNET = 1,
    LINK_PPP = 9,
    LINK_RAW_OLD = 12,
    LINK_RAW = 101,
    LINK_LOOP = 108,
    LINK_LINUX_COOKED = 113,
    LINK_IPV4 = 228,
    LINK_IPV6 = 229,
    LINK_LINUX_COOKED_2 = 276,
};

struct frame {
    uint32_t link_type;
    uint64_t time_s;
    struct view bytes;
};

enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_PSH = 8, TCP_ACK = 16 };

/* An IPv4 address fills the last four bytes. There is no padding, so it can be compared whole. */
struct packet_address {
    uint8_t host[16];
    uint16_t port;
};

struct packet {
    enum transport transport;
    struct packet_address from, to;
    uint32_t seq, ack; /* TCP */
    uint8_t flags;
    struct view payload;
    size_t missing; /* bytes after the payload that were sent but not captured */
};

enum { FRAGMENT_SLOTS = 64 };

/* The datagrams that lack a fragment. A new one pushes out the oldest. Starts zeroed. */
struct fragments {
    struct partial *slots[FRAGMENT_SLOTS];
    size_t next;
};

void fragments_free(struct fragments *fragments);

bool link_type_is_known(uint32_t link_type);

/* False for anything else, and for a fragment that is not the last to come. The payload lasts until
 * the next call. Checksums are ignored, since the sender's own captures have wrong ones. */
MUST_USE bool packet_decode(const struct frame *frame, struct fragments *fragments,
                            struct packet *packet);
