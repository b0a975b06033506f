/* What the `socket` and `connect` executors share. Neither can freeze a target, so a state is the
 * steps that lead to it, and each case begins by running those again. */
#pragma once

#include "exec/backend.h"
#include "exec/step_options.h"

struct replayer;

struct replayer_ops {
    /* Puts the target back to where it waits for its first client. */
    bool (*reset)(struct replayer *replayer, struct error *err);
    /* The result lasts until the next call. Any outcome but OUTCOME_IDLE ends the case. */
    const struct result *(*step)(struct replayer *replayer, const struct step *step,
                                 struct step_options options, struct error *err);
};

/* The first member of each kind's own struct. Starts zeroed but for `base` and `ops`. */
struct replayer {
    struct executor base;
    const struct replayer_ops *ops;

    struct talk prefix;
    size_t prefix_len[EXECUTOR_MAX_DEPTH + 1]; /* by depth */
    struct talk steps;                         /* of the whole batch */
    struct replayer_case {
        size_t count;
        unsigned flags;
    } cases[EXECUTOR_MAX_BATCH];
    size_t case_count;
    size_t batch_bytes;

    bool used;      /* since the last reset */
    bool continues; /* from the last case */
    struct result results[EXECUTOR_MAX_BATCH];
    struct arena result_memory;
    uint64_t run_ns;
};

/* For struct backend. */
bool replayer_add(struct executor *executor, const struct step *steps, size_t count,
                  struct case_options options);
const struct result *replayer_run(struct executor *executor, struct error *err);
const struct result *replayer_push(struct executor *executor, const struct step *steps,
                                   size_t count, struct error *err);
bool replayer_pop_to(struct executor *executor, size_t depth, struct error *err);

void replayer_release(struct replayer *replayer);
