/* -j: starts the workers, replaces those that die, passes each one's finds on to the others, and
 * alone writes the run folder. */
#pragma once

#include "cli/campaign.h"
#include "cli/worker.h"

/* Returns when the campaign is over. No executor may be open in this process. */
MUST_USE bool jobs_run(struct campaign *campaign, const struct fuzz_inputs *inputs,
                       struct error *err);
