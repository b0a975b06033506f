/* Settles which executor a run uses, and tells the user. */
#pragma once

#include "cli/worker.h"

/* Vets the worker's executor on the seeds and the description's paths, and may replace it. What is
 * found out goes into the options, so that other workers, triage and replay need not find it out
 * again. */
MUST_USE bool choice_settle(struct worker *worker, struct options *options,
                            const struct fuzz_inputs *inputs, struct error *err);
