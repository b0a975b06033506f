/* -j: forks the jobs, replaces those that die, hands their results to the coordinator, and passes
 * each one's finds on to the others. */
#pragma once

#include "campaign/coordinator.h"
#include "campaign/job.h"

/* Returns when the jobs have ended. `job` is what they have in common. No executor may be open in
 * this process. */
MUST_USE bool pool_run(struct coordinator *coordinator, struct job_config job, struct error *err);
