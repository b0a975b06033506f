/* Where a target listens: `tcp:21`, `udp:53` or `unix:/run/app.sock`. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum transport {
    TRANSPORT_ANY, /* a bare port, or with port 0 no preference at all */
    TRANSPORT_TCP,
    TRANSPORT_UDP,
    TRANSPORT_UNIX,
    TRANSPORT_SCTP,
    TRANSPORT_IP, /* a raw socket, with the number of its protocol for a port */
    TRANSPORT_SERIAL,
    TRANSPORT_COUNT,
};

const char *transport_name(enum transport transport);

static inline bool transport_has_path(enum transport transport) {
    return transport == TRANSPORT_UNIX || transport == TRANSPORT_SERIAL;
}

/* Whether the target may get a message in pieces, or two as one. */
static inline bool transport_is_stream(enum transport transport) {
    return transport != TRANSPORT_UDP && transport != TRANSPORT_SCTP && transport != TRANSPORT_IP;
}

enum { ENDPOINT_MAX_PATH = 108 };

struct endpoint {
    enum transport transport;
    uint16_t port;
    char path[ENDPOINT_MAX_PATH + 1]; /* an abstract name starts with @ */
};

MUST_USE bool endpoint_parse(struct view text, struct endpoint *endpoint, struct error *err);
void endpoint_format(const struct endpoint *endpoint, struct buf *out);

/* Whether `actual` is what `wanted` asks for. */
bool endpoint_matches(const struct endpoint *wanted, const struct endpoint *actual);
