/* Connections that a live target opens. Just before it connects or sends somewhere, a socket of
 * ours is put there, unless one of its own or of a helper is there already. */
#pragma once

#include "exec/net/ports.h"

/* Starts zeroed but for `anywhere`. */
struct offers {
    bool anywhere; /* and not only on loopback: for the sandbox */
    VEC(struct post {
        int fd;
        struct port port;
    })
    posts;
};

/* Makes every IPv4 address one of this machine's. Only for the sandbox's own network. */
void offers_claim_all_addresses(void);

/* Returns whether we now answer there. */
bool offers_expect(struct offers *offers, const struct port *port);

/* Whether the target has opened one that offers_take() would give. */
bool offers_pending(const struct offers *offers);

/* Our end of the connection, or -1. */
int offers_take(struct offers *offers);
void offers_withdraw(struct offers *offers);
