/* How a case has ended, as the agent finds it. The first bad thing that happens decides. */
#pragma once

#include "exec/ptrace/tracee.h"

/* Starts zeroed, with nothing wrong. */
struct case_verdict {
    enum outcome outcome;
    int exit_status;
    struct crash_evidence evidence; /* of a bad outcome */
    struct buf report;              /* what a sanitizer has printed, or why Go has panicked */
    pid_t reporter;                 /* the thread that may have more to say about that, or 0 */
    bool sanitizer_failed;          /* so the outcome is OUTCOME_EXITED, and the report says why */
};

static inline bool verdict_is_open(const struct case_verdict *verdict) {
    return verdict->outcome == OUTCOME_IDLE;
}
