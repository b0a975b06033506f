/* Keeps a run in step with a shared folder, from a process of its own, so that a file server that
 * hangs does not stop the fuzzing. */
#pragma once

#include "store/run.h"

struct sync_process;

/* Creates the shared folder, for its owner alone, if it is missing. Waits up to `patience_ms` for
 * the first round. */
MUST_USE struct sync_process *sync_start(struct run *run, const char *shared, int patience_ms,
                                         struct error *err);

/* Waits up to `patience_ms` for a last round. Call it after the last run_save_stats(). */
void sync_stop(struct sync_process *process, int patience_ms);

/* Starts zeroed. */
struct synced_talk {
    struct talk talk; /* the caller's to free */
    bool is_finding;  /* to be run, but not kept in the corpus */
};

/* Gives the next conversation that has arrived, or false. Cheap enough to call at every turn. The
 * one before is forgotten only now, so the caller has had the chance to save it. */
MUST_USE bool sync_take(struct sync_process *process, struct synced_talk *arrived);
