/* The addresses of the sandbox's network interfaces, each written as `eth0=192.0.2.10/24`. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <net/if.h>
#include <netinet/in.h>

enum { INTERFACES_MAX_ADDRESSES = 16 };

/* Unused bytes are zero, so two can be compared as memory. */
struct interface_address {
    char name[IF_NAMESIZE];
    uint16_t family;
    uint16_t prefix_len;
    union {
        struct in_addr v4;
        struct in6_addr v6;
    };
};

/* Starts zeroed, which stands for the default. A name may come several times. */
struct interfaces {
    size_t count;
    struct interface_address addresses[INTERFACES_MAX_ADDRESSES];
};

MUST_USE bool interfaces_add(struct interfaces *interfaces, struct view text, struct error *err);
void interface_format(const struct interface_address *address, struct buf *out);
bool interfaces_equal(const struct interfaces *a, const struct interfaces *b);
