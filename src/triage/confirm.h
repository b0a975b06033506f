/* Finds out whether a fault is real, by playing its conversation from a clean start. */
#pragma once

#include "triage/minimize.h"

/* From the weakest to the strongest. */
enum proof {
    PROOF_NONE,
    PROOF_RECORDED_SEED, /* under the runtime, with the randomness that the target had then */
    PROOF_ANY_SEED,      /* under the runtime, with other randomness */
};

/* Starts zeroed. */
struct confirmation {
    enum proof proof;
    struct play play; /* under the conversation's own seed where that has the fault too */
};

/* The fault may be of another group than the one that was seen before. A hang or runaway memory is
 * sampled until its group is that of the loop. */
MUST_USE bool confirm_talk(struct player *player, const struct talk *talk,
                           struct confirmation *confirmation, struct error *err);

/* Minimises a conversation that confirm_talk() has confirmed, and updates the confirmation. */
MUST_USE bool confirm_minimized(struct player *player, const struct talk *talk,
                                struct budget budget, struct confirmation *confirmation,
                                struct minimized *done, struct error *err);

/* Plays the conversation as it is. A sampled fault gets a few tries to show the named group, or
 * with a NULL name is sampled like a new one. */
MUST_USE bool confirm_replay(struct player *player, const struct talk *talk, const char *name,
                             struct play *play, struct error *err);
