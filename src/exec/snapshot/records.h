/* Turns the records that the runtime wrote into results. Nothing in them is trusted. */
#pragma once

#include "base/vec.h"
#include "exec/executor.h"

/* Starts zeroed. Owns what the results point to. */
struct records {
    struct buf bytes;
    VEC(struct step_result) steps;
    VEC(struct reply_view) replies;
    VEC(struct notice) notices;
    VEC(struct crash) places; /* of the notices */
    struct result results[EXECUTOR_MAX_BATCH];
    struct crash crashes[EXECUTOR_MAX_BATCH];
};

struct records_limits {
    size_t case_count;
    const uint16_t *step_counts; /* of each case */
    uint32_t edge_count;
    double ns_per_cycle;
};

/* Gives how many cases have a whole, sound result. The others come out as OUTCOME_SKIPPED. */
size_t records_read(struct records *records, struct view shared,
                    const struct records_limits *limits);
void records_free(struct records *records);
