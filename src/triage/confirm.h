/* Finds out whether a fault is real, by playing its conversation from a clean start. */
#pragma once

#include "triage/minimize.h"

/* From the weakest to the strongest. */
enum proof {
    PROOF_NONE,
    PROOF_REFUTED, /* under the runtime only, and nothing excuses that */

    /* Under the runtime, and why not over real sockets. */
    PROOF_RECORDED_SEED, /* it needs the randomness that the target had then */
    PROOF_RUNTIME,       /* that could not be tried, or went another way */
    PROOF_VIRTUAL_TIME,
    PROOF_HARNESS,

    PROOF_SOCKETS,
};

static inline bool proof_holds(enum proof proof) {
    return proof > PROOF_REFUTED;
}

/* Starts zeroed. */
struct confirmation {
    enum proof proof;
    bool any_seed;    /* under the runtime, it reproduces with other randomness too */
    struct play play; /* under the conversation's own seed where that has the fault too */
};

/* Under the runtime. The fault may be of another group than the one that was seen before. A hang or
 * runaway memory is sampled until its group is that of the loop. */
MUST_USE bool confirm_talk(struct player *player, const struct talk *talk,
                           struct confirmation *confirmation, struct error *err);

/* Tries a fault that the runtime has shown over real sockets, and revises the proof. */
void confirm_live(struct player *player, struct confirmation *confirmation);

/* Minimises a conversation that confirm_talk() has confirmed, and updates the confirmation. */
MUST_USE bool confirm_minimized(struct player *player, const struct talk *talk,
                                struct budget budget, struct confirmation *confirmation,
                                struct minimized *done, struct error *err);

/* Plays the conversation as it is. A sampled fault gets a few tries to show the named group, or
 * with a NULL name is sampled like a new one. */
MUST_USE bool confirm_replay(struct player *player, const struct talk *talk, const char *name,
                             struct play *play, struct error *err);
