/* Tries a description's paths and the seeds on a target as they are, before anything is mutated. */
#pragma once

#include "exec/executor.h"
#include "spec/spec.h"
#include "talk/seeds.h"

/* Prints what became of each message, and each conversation that went wrong. Fails when a path
 * cannot be completed. */
MUST_USE bool dry_run_report(const struct executor_config *target, const struct spec *spec,
                             const struct seeds *seeds, struct error *err);

/* Tries a sample, and warns of what would waste a run: nothing answers, a login is refused, replies
 * differ from the recording. `spec` may be NULL, and the executor is at depth 0. Fails only if the
 * target cannot be run. */
MUST_USE bool dry_run_warn(struct executor *executor, const struct spec *spec,
                           const struct seeds *seeds, struct error *err);
