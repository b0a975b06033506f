/* The servers that a target calls, played by the agent. Just before the target connects or sends
 * somewhere, a socket of ours is put there, unless one of its own or of a helper is there already.
 */
#pragma once

#include "exec/net/ports.h"

/* Starts zeroed but for `anywhere`. */
struct upstreams {
    bool anywhere; /* and not only on loopback: for the sandbox */
    VEC(struct upstream {
        int fd;
        struct port port;
    })
    list;
};

/* Makes every IPv4 address one of this machine's. Only for the sandbox's own network. */
void upstreams_claim_all_addresses(void);

/* Returns whether we now answer there. */
bool upstreams_expect(struct upstreams *upstreams, const struct port *port);

/* Whether the target has opened one that upstreams_take() would give. */
bool upstreams_pending(const struct upstreams *upstreams);

/* Our end of the connection, or -1. */
int upstreams_take(struct upstreams *upstreams);
void upstreams_withdraw(struct upstreams *upstreams);
