/* Collects the results of a batch whose steps are run one by one. */
#pragma once

#include "exec/executor.h"
#include "exec/ptrace/agent.h"

/* Starts zeroed. Owns what the results point to. */
struct transcript {
    struct result results[EXECUTOR_MAX_BATCH];
    size_t count;
    VEC(struct step_result) steps;
    VEC(void *) copies;
};

void transcript_clear(struct transcript *transcript);
void transcript_free(struct transcript *transcript);

/* Begins a case, which is idle and has no steps so far. */
struct result *transcript_begin(struct transcript *transcript);

/* Adds a copy of the result of the case's next steps, whose outcome becomes the case's. */
void transcript_add(struct transcript *transcript, const struct result *part);

/* Gives the results, with OUTCOME_SKIPPED for the cases up to `count` that never began. */
const struct result *transcript_finish(struct transcript *transcript, size_t count);

/* Fills one view for each of the report's replies, which need not be sound. */
void transcript_view_replies(const struct agent_report *report, struct view bytes,
                             struct reply_view *views);
