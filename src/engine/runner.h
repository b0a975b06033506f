/* Runs cases after any prefix in the corpus tree.
 *
 * The executor's stack of snapshots lies along one path of the tree. The runner keeps it there,
 * replays the steps between the top snapshot and the prefix ahead of each case, and leaves those
 * out of the results. */
#pragma once

#include "engine/reporter.h"
#include "play/recording.h"

enum {
    RUNNER_MAX_SNAPSHOTS = 8,
    RUNNER_ASSUMED_SNAPSHOT_NS = 1000000, /* what taking one costs, where that is not measured */
};

struct runner {
    struct executor *executor;
    const struct spec *spec;
    struct reporter *reporter;
    bool repeatable;

    struct tree_node
        *snapshots[RUNNER_MAX_SNAPSHOTS + 1]; /* by the executor's depth, the root first */
    struct tree_node *prefix;
    VEC(const struct step *) history; /* the prefix's steps */
    struct context *context;          /* after the prefix; NULL without a description */
    struct context *live;             /* a copy of that, which follows one case */

    VEC(struct step) steps; /* borrowed: those to replay, and then the case's */
    size_t replayed;        /* how many of them are to be replayed */
    size_t batched;         /* cases since the last runner_run() */
    struct result results[EXECUTOR_MAX_BATCH];

    int guess_credit; /* right guesses less wrong ones, within bounds */
    unsigned guesses_declined;

    double slowness;  /* measured time over estimated time, of the last case that was played */
    uint64_t work_ns; /* what all cases have cost, from counted work */
    uint64_t messages;
    uint64_t progressions;
    uint64_t regressions;
};

void runner_init(struct runner *runner, struct reporter *reporter, struct tree_node *root);
void runner_free(struct runner *runner);

static inline struct tree_node *runner_snapshot(const struct runner *runner) {
    return runner->snapshots[executor_depth(runner->executor)];
}

/* The deepest snapshot on the way to the node. */
struct tree_node *runner_snapshot_before(const struct runner *runner, const struct tree_node *node);

/* Drops the snapshots that do not lead to the node, replays the rest of the way, and freezes the
 * target there. If the target does not get there this time, the top snapshot is an ancestor of the
 * node. Either way the top snapshot becomes the prefix. */
MUST_USE bool runner_freeze_at(struct runner *runner, struct tree_node *node, struct error *err);

/* Takes the top snapshot, or a node below it. */
void runner_set_prefix(struct runner *runner, struct tree_node *prefix);

/* Single cases */

/* Plays one case, and computes its dependent fields from the live replies as it goes. Then it shows
 * the case to the oracles and polls the reporter. The steps must not be the recording's own. */
MUST_USE bool runner_play(struct runner *runner, const struct step *steps, size_t count,
                          struct case_options options, struct recording *recording,
                          struct error *err);

/* Of a case that was played after the present prefix. */
static inline struct execution runner_execution(const struct runner *runner,
                                                const struct recording *recording) {
    return (struct execution){runner->prefix, recording->talk.steps.items, &recording->result};
}

/* With breakpoints, each known feature that a result reports costs a trap. */
static inline bool runner_known_features_are_free(const struct runner *runner) {
    return executor_target(runner->executor)->coverage != COVERAGE_BREAKPOINTS;
}

/* Asks for the known features too, where that is free. */
static inline struct case_options runner_free_features(const struct runner *runner) {
    return case_with(runner_known_features_are_free(runner) ? CASE_ALL_FEATURES : 0);
}

/* Batches */

/* As executor_add() and executor_run(). The caller shows the results to the oracles. */
MUST_USE bool runner_add(struct runner *runner, const struct step *steps, size_t count,
                         struct case_options options);
MUST_USE const struct result *runner_run(struct runner *runner, struct error *err);

/* Whether any of the steps has fields that are computed from what comes before it. Such a case has
 * to be played alone, unless those can be precomputed or guessed. */
bool runner_needs_play(const struct runner *runner, const struct step *steps, size_t count);

/* Computes the dependent fields of the steps from `first` on, if none of them needs a reply. The
 * steps then borrow from `copies`. */
bool runner_precompute(struct runner *runner, struct step *steps, size_t count, size_t first,
                       struct talk *copies);

/* Dependent fields often hold the right values already, and a batch is cheaper than playing. So a
 * case may go into one with the values that it has, as long as most such guesses turn out right. */
bool runner_may_guess(struct runner *runner);
bool runner_guessed_right(struct runner *runner, const struct execution *run);

/* Takes the steps of a wrong guess, with their replies. Makes plain bytes of those whose fields
 * were wrong, so that playing the steps sends the same again. */
void runner_pin_guesses(struct runner *runner, struct talk *talk);

/* Costs */

/* The time that a case took, or the estimate if the run must repeat. The estimate misses what long
 * loops, libc and the kernel do. */
uint64_t runner_case_ns(const struct runner *runner, const struct result *result);

/* That time over the estimate. */
double runner_slowness(const struct runner *runner, const struct result *result);
