/* A round is the cases that the stages make for one purpose after one prefix. Its cost and its
 * finds are credited to the prefix's state together. */
#pragma once

#include "engine/turn.h"

enum round_kind {
    ROUND_ENTRY,        /* variants of a corpus entry, in its place */
    ROUND_CONTINUATION, /* what might come next after the prefix */
    ROUND_PEER,         /* what a peer that has just connected might say */
};

struct round {
    struct turn *turn;
    enum round_kind kind;
    struct tree_node *prefix;
    struct tree_node *entry;         /* of ROUND_ENTRY */
    const struct base_message *base; /* to start from; NULL only in a ROUND_CONTINUATION */
    size_t cases;                    /* a fair number for one stage to make */
    bool unexplored; /* of ROUND_CONTINUATION: nothing has been tried after the prefix yet */

    /* Set by round_begin(). */
    uint64_t start_meter_ns;
    uint64_t start_clock_ns;
    uint64_t start_crashes;

    /* Set by round_end(). */
    struct batch_totals totals;
    uint64_t cost_ns;
};

/* Takes a round with its turn, kind and prefix set. `case_ns` is the least that a case is expected
 * to cost. Rounds do not nest. */
void round_begin(struct round *round, uint64_t case_ns);
void round_end(struct round *round);

/* Whether there is time, and room within the turn's execs, for one more candidate. */
bool round_has_room(const struct round *round);

/* Whether the round has a base message, and the strategy's share of the time is not used up.
 * Favoured entries are the likeliest to be valid, and get most of it. */
bool round_has_time_for(const struct round *round, enum strategy strategy);
