/* Where a target listens: `tcp:21`, `udp:53` or `unix:/run/app.sock`. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum transport {
    TRANSPORT_ANY, /* a bare port, or with port 0 no preference at all */
    TRANSPORT_TCP,
    TRANSPORT_UDP,
    TRANSPORT_UNIX,
};

enum { ENDPOINT_MAX_PATH = 108 };

struct endpoint {
    enum transport transport;
    uint16_t port;
    char path[ENDPOINT_MAX_PATH + 1]; /* for TRANSPORT_UNIX; an abstract name starts with @ */
};

MUST_USE bool endpoint_parse(struct view text, struct endpoint *endpoint, struct error *err);
void endpoint_format(const struct endpoint *endpoint, struct buf *out);

/* Whether `actual` is what `wanted` asks for. */
bool endpoint_matches(const struct endpoint *wanted, const struct endpoint *actual);
