/* Keeps a run in step with a shared folder, from a process of its own, so that a file server that
 * hangs does not stop the fuzzing. */
#pragma once

#include "store/run.h"

struct courier;

/* Creates the shared folder if need be, and waits some seconds for the first round. */
MUST_USE struct courier *courier_start(const struct run *run, const char *shared,
                                       struct error *err);

/* Waits some seconds for a last round. Call it after the last run_save_stats(). */
void courier_stop(struct courier *courier);

/* Starts zeroed. */
struct parcel {
    struct talk talk; /* the caller's to free */
    bool is_finding;  /* to be run, but not kept in the corpus */
};

/* Gives the next conversation that has arrived, or false. Cheap enough to call at every turn. The
 * one before is forgotten only now, so the caller has had the chance to save it. */
MUST_USE bool courier_take(struct courier *courier, struct parcel *parcel);
