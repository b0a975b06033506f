/* What a run remembers of its options, so that they need not be typed again. */
#pragma once

#include "cli/options.h"
#include "store/run.h"

/* Opens the run folder that the options name. When resuming the user's own run, fills in the
 * program and the options that were not typed, and says so. Fails when there is no program either
 * way. */
MUST_USE struct run *remember_open_run(struct options *options, struct error *err);

/* Saves the program, the options and copies of the descriptions. Call it once the target has
 * started, so that a mistyped command does not replace a good one. */
MUST_USE bool remember_save(struct run *run, const struct options *options, struct error *err);

/* Fills in what was not typed from the run that holds `path`, if there is one and it is the user's
 * own. Fails when there is no program either way. */
MUST_USE bool remember_for_path(const char *path, struct options *options, struct error *err);
