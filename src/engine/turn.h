/* What one entry of a queue gets when it is drawn: its comparisons solved, the first time; a batch
 * of mutations; and a look at what other messages do after it. */
#pragma once

#include "engine/batch.h"

struct turn {
    struct batch *batch;
    const struct engine_config *config;
    uint64_t execs_left;
    uint64_t half_life_ns; /* for schedule_credit() */
};

/* Draws an entry and gives it a turn after the prefix, which is the runner's snapshot. Besides
 * those that were found there, that can be any entry which does the same there as where it was
 * found: so the best entries need not wait for a change of state. */
MUST_USE bool turn_take(struct turn *turn, struct node *prefix, struct error *err);

/* Nanoseconds from some fixed moment, by the clock or in a repeatable run by counted work. */
uint64_t turn_meter(const struct engine_config *config, const struct runner *runner);
