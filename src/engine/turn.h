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

/* The entry's parent is the runner's holder, or below it. */
MUST_USE bool turn_on_entry(struct turn *turn, struct node *entry, struct error *err);

/* Tries other messages after the prefix, or in a harness the flight that waits there. */
MUST_USE bool turn_after(struct turn *turn, struct node *prefix, struct error *err);

/* Nanoseconds from some fixed moment, by the clock or in a repeatable run by counted work. */
uint64_t turn_meter(const struct engine_config *config, const struct runner *runner);
