/* One job's part of stats.json. docs/run-folder.md lists the members. */
#pragma once

#include "engine/engine.h"

struct job_stats;

/* Borrows both. Shares of time count from this call. */
MUST_USE struct job_stats *job_stats_new(const struct executor *executor,
                                         const struct engine *engine);
void job_stats_free(struct job_stats *job);

/* The figures as they are now, along with the table of report/reach.h. */
MUST_USE json_t *job_stats_collect(struct job_stats *job);
