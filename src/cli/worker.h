/* One job of a run: a target of its own, and an engine that fuzzes it. */
#pragma once

#include "cli/afl_mutator.h"
#include "cli/options.h"
#include "cli/unstable.h"
#include "engine/engine.h"
#include "report/reach.h"
#include "talk/seeds.h"

/* What the user gave, read and checked before any target starts. Starts zeroed. */
struct fuzz_inputs {
    struct spec *spec;
    struct seeds seeds;
    struct dictionary words;
    struct afl_mutator *mutator; /* NULL without one */
    struct schedule_config schedule;
    struct oracle_set oracles;
};

/* Without -p, the description and variables that the seeds name are added to the options. */
MUST_USE bool fuzz_inputs_load(struct fuzz_inputs *inputs, struct options *options,
                               struct error *err);
/* Gives the target the random seed and the date under which the seeds were recorded, unless options
 * name them, so that a recorded answer to a challenge is still right. */
void fuzz_inputs_adopt_world(const struct fuzz_inputs *inputs, struct options *options);
void fuzz_inputs_free(struct fuzz_inputs *inputs);

/* Without a description, takes the bundled one that fits the target, if any, and says so. */
MUST_USE bool fuzz_inputs_guess(struct fuzz_inputs *inputs, struct options *options,
                                struct executor *executor, struct error *err);

/* Starts zeroed but for the lane and the executor, which it owns. */
struct worker {
    struct executor *executor;
    uint32_t lane; /* which of the jobs it is, from 0 */
    struct engine *engine;
    struct dictionary strings; /* from the target's files */
    struct reach *reach;
    size_t edges_placed; /* in it */
    struct unstable unstable;
    uint64_t start_ns;
};

void worker_free(struct worker *worker);

/* Makes the engine. Workers with different `salt` make different cases. */
void worker_begin(struct worker *worker, const struct options *options,
                  const struct fuzz_inputs *inputs, struct engine_hooks hooks, uint64_t salt);

/* Adds the seeds, after any saved conversations, and sets the time-out from them all. */
MUST_USE bool worker_seed(struct worker *worker, const struct options *options,
                          const struct fuzz_inputs *inputs, struct error *err);

/* This worker's figures, under their names in stats.json, and the table of reach.h. */
MUST_USE json_t *worker_stats(struct worker *worker);
