/* Collects candidates and runs them together, since a round trip to the target costs as much as a
 * small case. Each result is counted, shown to the oracles, and shown to the keeper. */
#pragma once

#include "engine/crash_throttle.h"
#include "engine/inspector.h"
#include "engine/keeper.h"
#include "engine/plateau.h"

/* Since batch_begin(). */
struct batch_totals {
    uint64_t execs;
    uint64_t cases_ns; /* of the candidates' first runs, without checking and trimming finds */
    struct find_totals finds;
};

/* Is shown each candidate's result, with the number under which the candidate was added. */
struct batch_observer {
    void (*observe)(void *owner, size_t number, const struct execution *run);
    void *owner;
};

/* Starts zeroed but for the first six members. */
struct batch {
    struct corpus *corpus;
    struct runner *runner;
    struct mutator *mutator;
    struct keeper *keeper;
    struct inspector *inspector;
    struct plateau *plateau;
    struct batch_observer observer; /* must be set while there are candidates */

    struct candidate candidates[EXECUTOR_MAX_BATCH];
    struct pending_find pending[EXECUTOR_MAX_BATCH];
    size_t len;
    size_t limit;               /* the length at which it is run */
    uint64_t case_ns;           /* what a candidate is expected to cost */
    struct recording recording; /* of a candidate that has to be played alone */
    struct batch_totals totals;

    struct crash_throttle throttle;
    uint64_t added_ns; /* when the last candidate came while the throttle was active, or else 0 */
};

void batch_free(struct batch *batch);

/* Zeroes the totals, and sets `limit` and `case_ns` for the candidates to come. */
void batch_begin(struct batch *batch, size_t limit, uint64_t case_ns);

/* The candidate to fill next. There is always one. */
static inline struct candidate *batch_slot(struct batch *batch) {
    return &batch->candidates[batch->len];
}

/* Takes the filled slot, unless the crash throttle refuses it. Runs the batch when it is full. */
MUST_USE bool batch_add(struct batch *batch, size_t number, struct error *err);

/* Runs what has been added, after the runner's prefix. */
MUST_USE bool batch_flush(struct batch *batch, struct error *err);
