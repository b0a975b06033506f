/* The sandbox's network interfaces, and how the client reaches the target there. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <net/if.h>
#include <netinet/in.h>

enum {
    INTERFACES_MAX_ADDRESSES = 16,
    /* An interface's index, and that of its far end, are these plus its number. Where the two have
     * one index, the kernel takes up to a second to notice the carrier. */
    FIRST_INDEX = 20,
    FIRST_FAR_INDEX = 100,
};

/* Unused bytes are zero, so these can be compared as memory. */
struct host_address {
    int family; /* 0 for none */
    union {
        struct in_addr v4;
        struct in6_addr v6;
    };
};

/* Written as `eth0=192.0.2.10/24`. */
struct interface_address {
    char name[IF_NAMESIZE];
    struct host_address host;
    unsigned prefix_len;
};

/* Starts zeroed. */
struct interfaces {
    unsigned count; /* 0 for the default. A name may come several times */
    struct interface_address addresses[INTERFACES_MAX_ADDRESSES];
    struct host_address send_to; /* if the client is a neighbour, and not on the loopback */
};

MUST_USE bool interfaces_add(struct interfaces *interfaces, struct view text, struct error *err);
MUST_USE bool host_parse(struct view text, struct host_address *host, struct error *err);
void interface_format(const struct interface_address *address, struct buf *out);
void host_format(const struct host_address *host, struct buf *out);

/* Whether it is a group, or a broadcast address on one of the interfaces. */
bool host_is_of_many(const struct interfaces *interfaces, const struct host_address *host);
/* Whether the addresses go together. */
MUST_USE bool interfaces_check(const struct interfaces *interfaces, struct error *err);

bool interfaces_equal(const struct interfaces *a, const struct interfaces *b);
struct interfaces interfaces_with_default(const struct interfaces *interfaces);

/* An interface goes by the place of its first address. */
uint8_t interfaces_number_of(const struct interfaces *interfaces, const char *name);

/* The first address of a family, and the one next to it, which the neighbour has. */
struct link {
    uint8_t number;
    unsigned prefix_len;
    struct host_address own;
    struct host_address neighbour;
};

/* False if no interface has an address of that family. */
MUST_USE bool interfaces_link(const struct interfaces *interfaces, int family, struct link *link);
