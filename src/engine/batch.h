/* Runs candidates, reports their crashes, and keeps those that show something new. */
#pragma once

#include "engine/candidate.h"
#include "engine/crash_cost.h"
#include "engine/crash_throttle.h"

/* What the candidates have come to. */
struct batch_totals {
    uint64_t execs;
    uint64_t finds;
    uint64_t crashes;
    uint64_t cases_ns; /* without the reruns */
    double gain;
};

struct batch {
    const struct engine_hooks *hooks;
    struct oracle_set oracles;
    struct corpus *corpus;
    struct runner *runner;
    struct mutator *mutator;
    struct solver *solver;
    uint64_t (*now_ns)(void);
    struct crash_throttle throttle;
    struct crash_cost crash_cost;
    uint64_t offered_ns; /* when the last candidate was added, or 0 if it was not timed */
    bool stopping;       /* the hooks want the turn to end */

    struct candidate candidates[EXECUTOR_MAX_BATCH];
    struct pending_find {
        bool promising;
        size_t least_steps;
        size_t first_feature; /* in `promised` */
        size_t feature_count;
    } pending[EXECUTOR_MAX_BATCH];
    size_t len;
    size_t limit;           /* the length at which it is run */
    uint64_t case_ns;       /* what a candidate is expected to cost */
    VEC(uint32_t) promised; /* the unknown features that the candidates showed */
    struct candidate probe; /* for the caller */
    struct take take;
    struct take scratch;
    struct batch_totals totals;
};

void batch_free(struct batch *batch);

/* The candidate to fill next. There is always one. */
static inline struct candidate *batch_slot(struct batch *batch) {
    return &batch->candidates[batch->len];
}

/* Takes the filled slot, unless it is likely to repeat a crash, and runs the batch when it is full.
 */
MUST_USE bool batch_add(struct batch *batch, struct error *err);

/* Runs what has been added, after the runner's prefix. */
MUST_USE bool batch_flush(struct batch *batch, struct error *err);

/* Plays steps after the runner's prefix into batch->take, and reports a crash. */
MUST_USE bool batch_play(struct batch *batch, const struct step *steps, size_t count,
                         struct case_options options, struct error *err);

/* Reports the conversation that ends in a node as a find. */
MUST_USE bool batch_announce(const struct batch *batch, const struct node *last, struct error *err);
