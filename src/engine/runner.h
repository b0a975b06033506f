/* Runs cases after any prefix in the tree. It keeps the executor's stack of frozen states on one
 * path, replays the steps between the top of that and the prefix, and hides them from results. */
#pragma once

#include "engine/config.h"
#include "engine/tree.h"
#include "exec/executor.h"

enum { RUNNER_MAX_SNAPSHOTS = 8 };

/* A case that was played on its own, with copies of all that came of it. Starts zeroed. */
struct take {
    struct talk talk; /* the steps after the prefix, with their replies */
    struct result result;
    VEC(struct step_result) steps;
    VEC(struct reply_view) replies;
    VEC(uint32_t) features;
    VEC(struct comparison) comparisons;
    double slowness; /* its price over the estimate from counted work */
};

struct runner {
    struct executor *executor;
    const struct spec *spec;
    bool repeatable;
    double slowness;                                  /* of the last take */
    struct node *snapshots[RUNNER_MAX_SNAPSHOTS + 1]; /* by the executor's depth, the root first */
    struct node *prefix;
    VEC(const struct step *) history; /* the prefix's steps */
    struct context *context;          /* after the prefix; NULL without a description */
    struct context *live;
    VEC(struct step) steps; /* borrowed: those to replay, and then the case's */
    size_t replayed;
    size_t batched;
    int guess_credit; /* right guesses less wrong ones, within bounds */
    unsigned guesses_declined;
    struct result results[EXECUTOR_MAX_BATCH];

    uint64_t work_ns; /* what all cases have cost, from counted work */
    uint64_t messages;
    uint64_t progressions;
    uint64_t regressions;
};

void runner_init(struct runner *runner, const struct engine_config *config, struct node *root);
void runner_free(struct runner *runner);
void take_free(struct take *take);

static inline struct node *runner_snapshot(const struct runner *runner) {
    return runner->snapshots[executor_depth(runner->executor)];
}

/* Regresses to the common ancestor and progresses to the node. If the target does not get there
 * this time, the snapshot is an ancestor. Either way the snapshot becomes the prefix. */
MUST_USE bool runner_freeze_at(struct runner *runner, struct node *node, struct error *err);

/* Sets the prefix: the snapshot, or a node below it. */
void runner_set_prefix(struct runner *runner, struct node *prefix);

/* Whether any of the steps is computed from what comes before it, and so needs runner_play(). */
bool runner_needs_play(const struct runner *runner, const struct step *steps, size_t count);

/* Dependent fields often hold the right values already, and a batch is cheaper than runner_play().
 * So such a case may go into one on candidate, as long as most do. Its result counts only if
 * runner_guessed_right(). */
bool runner_may_guess(struct runner *runner);
bool runner_guessed_right(struct runner *runner, const struct step *steps,
                          const struct result *result);

/* As executor_add() and executor_run(). */
MUST_USE bool runner_add(struct runner *runner, const struct step *steps, size_t count,
                         struct case_options options);
MUST_USE const struct result *runner_run(struct runner *runner, struct error *err);

/* Runs one case, and computes its dependent fields from the live replies as it goes. The steps
 * must not be the take's own. A crash in the result lasts until the next run. */
MUST_USE bool runner_play(struct runner *runner, const struct step *steps, size_t count,
                          struct case_options options, struct take *take, struct error *err);

/* Estimates from counted work, which repeat exactly. */
uint32_t step_cost_ns(const struct step_result *step);
uint64_t result_cost_ns(const struct result *result);

/* The time that a case took, or the estimate if the run must repeat. Counted work misses what long
 * loops, libc and the kernel do. */
uint64_t runner_case_ns(const struct runner *runner, const struct result *result);

/* How many of the result's steps the target survived or ended in good order. */
size_t result_sound_steps(const struct result *result);

/* Computes the dependent fields of the steps from `first` on, if none of them needs a reply. The
 * steps then borrow from `copies`. */
bool runner_precompute(struct runner *runner, struct step *steps, size_t count, size_t first,
                       struct talk *copies);

/* CASE_ALL_FEATURES, unless each known feature that is reported would cost a trap. */
static inline unsigned runner_cheap_feature_flags(const struct runner *runner) {
    bool expensive = executor_target(runner->executor)->coverage == COVERAGE_BREAKPOINTS;
    return expensive ? 0 : CASE_ALL_FEATURES;
}
