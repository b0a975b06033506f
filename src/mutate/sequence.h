/* Mutation of the order and timing of steps. Nothing here allocates, except to grow a draft. */
#pragma once

#include "base/rng.h"
#include "talk/talk.h"

/* In place of a step's index, where there is no such step. */
#define NO_STEP SIZE_MAX

/* Steps under construction. They are shallow copies that borrow from their originals, or from the
 * draft, and are never passed to step_free(). Starts zeroed. */
struct draft {
    VEC(struct step) steps;
    struct buf joined;
};

void draft_free(struct draft *draft);

static inline void draft_add(struct draft *draft, const struct step *step) {
    VEC_PUSH(&draft->steps, *step);
}

/* What sequence mutation may draw on. */
struct sequence_sources {
    /* Appends one step from elsewhere, or with `several` a stretch of another conversation. */
    void (*borrow)(void *owner, struct draft *draft, bool several);
    void *owner;
    const struct step *const *history; /* the steps before the draft, the opening one first */
    size_t history_len;
    bool stream;     /* messages can be split and joined, and connections hung up */
    bool waits;      /* there is time for waits, which a target with a fast tick makes slow */
    bool reconnects; /* the target takes further connections */
};

/* Inserts, deletes, repeats, swaps, splices, splits or joins messages, lets time pass, hangs up,
 * or brings in a second client. The draft is not empty, before or after. */
void mutate_sequence(struct draft *draft, const struct sequence_sources *sources, struct rng *rng);

/* Spreads the steps from `first_other` on among those before them, and keeps the order of each. */
void mutate_interleave(struct draft *draft, size_t first_other, struct rng *rng);
