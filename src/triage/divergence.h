/* Compares live replies with recorded ones, so that a refused login does not look like a fixed bug.
 *
 * Only the part of a reply that says how it went is compared: its class by the description, or else
 * what looks like a status. Versions, dates and prose may change. */
#pragma once

#include "play/player.h"

/* Where a play went otherwise than its file. */
struct divergence {
    const char *why; /* NULL if it did not */
    size_t step;     /* the greeting is step 0 */
};

/* How much of the recording can be relied on. */
struct strictness {
    bool same_seed;   /* the target has the randomness that it had then */
    bool complete;    /* every reply is recorded, as it need not be in a file that a person wrote */
    bool ends_in_bug; /* so the last step is free to be answered in any way now */
    bool may_lose_messages; /* a fuzzer goes on sending when the target has hung up */
};

/* `spec` may be NULL. */
struct divergence divergence_find(const struct spec *spec, const struct talk *recorded,
                                  const struct recording *live, struct strictness strictness);

/* Under another seed and without a description, divergence_find() must overlook most of a reply.
 * This tells what is random from what has changed, by playing under further seeds. It does nothing
 * if there is a divergence already. */
MUST_USE bool divergence_find_by_reseeding(struct player *player, const struct talk *recorded,
                                           const struct recording *live,
                                           struct strictness strictness,
                                           struct divergence *divergence, struct error *err);
