/* Measures the time that crashes take.
 *
 * The crashing case is the lesser part of it: a process has to be torn down, another forked, and
 * its pages warmed. So all of the executor's time counts that the other cases do not explain, until
 * well after the crash. */
#pragma once

#include "base/util.h"

/* Starts zeroed. */
struct crash_cost {
    int64_t total_ns;
    double usual_ns;    /* of the executor's time for each case, beside the case itself */
    uint64_t aftermath; /* how many more cases run in the shadow of the last crash */
    uint64_t run_ns;    /* the executor's, as of the last settling */

    /* Since the last settling. */
    uint64_t clean_cases;
    uint64_t clean_ns;
    bool crashed;
};

/* Call for each candidate that has run. */
static inline void crash_cost_count(struct crash_cost *cost, bool crashed, uint64_t elapsed_ns) {
    cost->crashed |= crashed;
    cost->clean_cases += !crashed;
    cost->clean_ns += crashed ? 0 : elapsed_ns;
}

/* Takes the executor's total time. Returns what crashes have cost since the last call: an estimate,
 * which may be negative so that the errors cancel. */
int64_t crash_cost_update(struct crash_cost *crash_cost, uint64_t run_ns);
