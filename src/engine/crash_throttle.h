/* Keeps crashes that are known from eating the run.
 *
 * A crash costs as much as hundreds of cases, so a shallow bug that one case in a hundred hits
 * takes most of the time. This learns which steps are fatal, by online logistic regression, and
 * lets through only so many of the likely ones that crashes take under a tenth of the time. None
 * is ever ruled out, and while crashes are rare it does nothing. */
#pragma once

#include "base/rng.h"
#include "talk/talk.h"

/* Steps to run, and what comes before them. */
struct steps_with_history {
    const struct step *const *history;
    size_t history_len;
    uint64_t history_hash;
    const struct step *steps;
    size_t count;
    size_t changed; /* the step whose bytes were mutated, or NO_STEP */
};

/* Starts zeroed. */
struct crash_throttle {
    float *weights; /* NULL until the first crash */
    int64_t debt_ns;
    double crash_rate; /* among the cases that ran lately */
    uint32_t refusals_in_a_row;
};

void crash_throttle_free(struct crash_throttle *throttle);

static inline bool crash_throttle_is_active(const struct crash_throttle *throttle) {
    return throttle->debt_ns > 0;
}

/* Whether to run the case. */
bool crash_throttle_admits(struct crash_throttle *throttle, const struct steps_with_history *run,
                           struct rng *rng);

/* Takes the steps that began. If `fatal`, the last one crashed or hung the target. */
void crash_throttle_learn(struct crash_throttle *throttle, const struct steps_with_history *run,
                          bool fatal, uint64_t cost_ns);

/* Adds to the time that crashes have taken. */
void crash_throttle_charge(struct crash_throttle *throttle, int64_t cost_ns);
