/* A stage is a source of candidates.
 *
 * In each round, every stage is asked how many candidates it wants to make, and then for one after
 * another. The engine does the rest: it runs them in batches, shows them to the oracles, and keeps
 * those that bring a new feature.
 *
 * To add a stage, write a file in this folder and give it a row in table.h. */
#pragma once

#include "engine/round.h"

struct stage {
    const char *name;          /* in the statistics */
    struct capabilities needs; /* it is left out of a run whose executor lacks one of these */
    unsigned strategies;       /* and of one whose --strategies lacks one of these bits */
    const char *oracle;        /* and, unless NULL, of one in which this oracle is off */
    bool has_own_time;         /* it keeps to a share of its own, and no strategy pays for it */
    size_t self_size;          /* of `self`, which starts zeroed and lasts for the run */

    /* A stage has plan() and make(), or follow_up(), or all three. Those that take an error
     * fail only if the target cannot be run or a hook fails. */

    /* Sets *count, which starts as 0, to the number of candidates for this round. It may play cases
     * with runner_play() to find out. */
    bool (*plan)(void *self, const struct round *round, size_t *count, struct error *err);

    /* Fills in the candidate with that index, or returns false to leave it out. A round that runs
     * out of time does not ask for them all. */
    bool (*make)(void *self, const struct round *round, size_t index, struct candidate *candidate);

    /* Optional, for a stage that acts on what its candidates do. observe() sees each that has run.
     * After them all, plan_more() gives the number for another pass, with indices from 0 again. */
    void (*observe)(void *self, const struct round *round, size_t index,
                    const struct execution *run);
    size_t (*plan_more)(void *self, const struct round *round);

    /* Called when a ROUND_ENTRY has ended. It may run rounds of its own after other prefixes. */
    bool (*follow_up)(void *self, const struct round *ended, struct error *err);

    void (*free)(void *self); /* optional; frees what `self` points to */
};

/* The stages of one run. */
struct stages {
    VEC(struct active_stage {
        const struct stage *stage;
        void *self;
        uint64_t execs;
        uint64_t finds;
    }) active;
};

/* Takes the rows of the table that the target, the oracles and the strategies allow. */
void stages_init(struct stages *stages, const struct engine_config *config,
                 const struct strategies *strategies);
void stages_free(struct stages *stages);

/* Runs each stage's candidates for a base message, in a round that has begun. */
MUST_USE bool stages_run(struct round *round, const struct base_message *base, struct error *err);

MUST_USE bool stages_follow_up(const struct round *ended, struct error *err);
